"""The saved model: one fold's map and clusters."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.mapping.placement import Neighbourhoods
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, reasons
from cohortatlas.methods.stable_clusters.space import Space
from cohortatlas.stats.batches import in_batches

BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Anchors:
    """The distinct patients whom UMAP laid out."""

    points: np.ndarray
    multiplicity: np.ndarray
    layout: np.ndarray

    def place(self, points: np.ndarray) -> np.ndarray:
        return Neighbourhoods.find(self.points, self.multiplicity, points).place(self.layout)


@dataclass(frozen=True)
class Model:
    """Places patients on a map, and assigns them to its clusters."""

    method: ClassVar[str] = "stable_clusters"
    gives: ClassVar[tuple[Answer, ...]] = ("position", "cluster")

    space: Space
    anchors: Anchors | None
    """None if the map is PCA's."""
    clusters: Gaussians
    """On the map, or in the leading components if `by_features`."""
    by_features: bool

    @property
    def n_clusters(self) -> int:
        return len(self.clusters.weights)

    def needs(self) -> Needs:
        """Return the columns that `predict` reads."""
        return Needs(tuple(self.space.coding.levels))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return x, y, cluster (from 1), its membership probability, and a warning."""
        batches = in_batches(np.arange(len(cohort)), BATCH_ROWS)
        return pd.concat([self._predict(cohort.take(rows)) for rows in batches], ignore_index=True)

    def _predict(self, cohort: Cohort) -> pd.DataFrame:
        matrix = self.space.coding.matrix(cohort)
        points = self.space.points(matrix)
        positions = self.anchors.place(points) if self.anchors else points[:, :2].round(9)
        evidence = points[:, : self.clusters.means.shape[1]] if self.by_features else positions
        probabilities = self.clusters.probabilities(evidence)
        doubts = {
            "unseen category": self.space.coding.has_unseen_category(cohort),
            FAR_OUTSIDE: self.space.is_far_outside(matrix),
        }
        return pd.DataFrame(
            {
                "x": positions[:, 0],
                "y": positions[:, 1],
                "cluster": probabilities.argmax(axis=1) + 1,
                # Rounded past the digits in which matrix products vary with the batch.
                "probability": probabilities.max(axis=1).round(8),
                "warning": reasons(doubts),
            }
        )
