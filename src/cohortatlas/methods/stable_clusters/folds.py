"""One training fold and its maps, as handed from step to step."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.methods.stable_clusters.space import Space


@dataclass(frozen=True)
class Layout:
    """A map of a fold's anchors: UMAP's at these settings or, without them, PCA's."""

    n_neighbors: int | None
    min_dist: float | None
    anchors: np.ndarray
    """Shape (n_anchors, 2)."""
    validation: np.ndarray
    """Where the validation rows fall on it."""


@dataclass(frozen=True)
class Fold:
    space: Space
    rows: np.ndarray
    """The study's rows that were laid out."""
    left_out: np.ndarray
    """Training rows of patients who had no part in this fold."""
    anchors: np.ndarray
    """The distinct points among `rows`: identical patients are laid out once."""
    anchor_of_row: np.ndarray
    validation_rows: np.ndarray
    validation_points: np.ndarray
    layouts: list[Layout]

    @property
    def multiplicity(self) -> np.ndarray:
        return np.bincount(self.anchor_of_row)
