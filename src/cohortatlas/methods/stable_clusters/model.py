"""The saved model: one fold's map, a division of patients, and the verdict on it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.clustering.latent_classes import LatentClasses
from cohortatlas.clustering.scaling import Scaling
from cohortatlas.clustering.verdict import Verdict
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
        """Return the points' positions on the map."""
        return Neighbourhoods.find(self.points, self.multiplicity, points).place(self.layout)


@dataclass(frozen=True)
class ClassModel:
    """Latent classes, with the scaling of the features that they read."""

    scaling: Scaling
    classes: LatentClasses
    heaped: tuple[int, ...] = ()
    """The coded columns left out because classes were cut where their values pile up."""

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """Return the posteriors (n_patients, k) of a coded matrix."""
        return self.classes.probabilities(self.scaling.observations(matrix))


@dataclass(frozen=True)
class Model:
    """Places patients on a map, and assigns them to its clusters."""

    method: ClassVar[str] = "stable_clusters"
    gives: ClassVar[tuple[Answer, ...]] = ("position", "cluster")

    space: Space
    anchors: Anchors | None
    """None if the map is PCA's."""
    clusters: Gaussians | ClassModel
    """The division. Gaussians lie on the map, or in the leading components if `by_features`."""
    by_features: bool
    verdict: Verdict | None = None
    """None in models of format 1, which give no `division`."""

    @property
    def n_clusters(self) -> int:
        """Return how many clusters are claimed: 1 if the verdict is `none`."""
        parts = self.clusters.classes if isinstance(self.clusters, ClassModel) else self.clusters
        return 1 if self.verdict == "none" else len(parts.weights)

    def needs(self) -> Needs:
        """Return the columns that `predict` reads."""
        return Needs(tuple(self.space.coding.levels))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return x, y, cluster and division (from 1), the cluster's probability, and a warning."""
        batches = in_batches(np.arange(len(cohort)), BATCH_ROWS)
        return pd.concat([self._predict(cohort.take(rows)) for rows in batches], ignore_index=True)

    def _predict(self, cohort: Cohort) -> pd.DataFrame:
        matrix = self.space.coding.matrix(cohort)
        points = self.space.points(matrix)
        positions = self.anchors.place(points) if self.anchors else points[:, :2].round(9)
        if isinstance(self.clusters, ClassModel):
            probabilities = self.clusters.probabilities(matrix)
        else:
            evidence = points[:, : self.clusters.means.shape[1]] if self.by_features else positions
            probabilities = self.clusters.probabilities(evidence)
        # Rounded past the digits in which matrix products vary with the batch.
        probabilities = probabilities.round(8)
        claimed = np.ones((len(matrix), 1)) if self.verdict == "none" else probabilities
        doubts = {
            "unseen category": self.space.coding.has_unseen_category(cohort),
            FAR_OUTSIDE: self.space.is_far_outside(matrix),
        }
        answers = {
            "x": positions[:, 0],
            "y": positions[:, 1],
            "cluster": claimed.argmax(axis=1) + 1,
        }
        if self.verdict:
            answers["division"] = probabilities.argmax(axis=1) + 1
        return pd.DataFrame(answers).assign(
            probability=claimed.max(axis=1), warning=reasons(doubts)
        )
