"""Every clustering that one fold proposes."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cohortatlas.clustering.gaussians import Gaussians, learnable_dimensions
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.fit.mixture import Histogram
from cohortatlas.methods.stable_clusters.model import ClassModel
from cohortatlas.methods.stable_clusters.settings import MixtureSettings

REFINEMENTS = 3


@dataclass(frozen=True)
class Candidate:
    """One fold's division of patients at one setting."""

    layout: int | None
    """The fold's map that was divided; None for latent classes."""
    k: int
    assignment: Literal["map", "features", "latent classes"]
    """Patients go to the likeliest component on the map, to the class of a quadratic discriminant
    that learned the map's labels from the features, or to their likeliest latent class."""
    mixture: Gaussians | ClassModel | None
    """None if the fold has fewer than k distinct positions, or stopped at fewer latent classes."""
    row_labels: np.ndarray
    validation_labels: np.ndarray
    covariance: str | None = None
    scores: dict[str, float] = field(default_factory=dict)
    """Both for latent classes only."""

    def size_order(self) -> np.ndarray:
        """Return the clusters from largest to smallest, as the saved model numbers them."""
        return np.argsort(-np.bincount(self.row_labels, minlength=self.k), kind="stable")

    def ranked_labels(self) -> np.ndarray:
        """Return the fold's rows' clusters as its model numbers them, from 0."""
        return np.argsort(self.size_order())[self.row_labels]


def fit_mixtures(fold: Fold, settings: MixtureSettings) -> list[Candidate]:
    """Cluster each of a fold's maps at every k. The order is the same for every fold."""
    points = leading_components(fold).astype(np.float32)
    validation = fold.validation_points[:, : points.shape[1]].astype(np.float32)
    candidates = []
    learned: set[int | None] = {None}
    for number, layout in enumerate(fold.layouts):
        mixtures = Histogram.of(layout.anchors, fold.multiplicity).fit_mixtures(settings.k.values())
        for k in settings.k.values():
            mixture = mixtures.get(k)
            labels, held_out = np.zeros(len(points), int), np.zeros(len(validation), int)
            if mixture:
                labels = mixture.labels(layout.anchors)[fold.anchor_of_row]
                held_out = mixture.labels(layout.validation)
            candidates.append(Candidate(number, k, "map", mixture, *compact(labels, held_out)))
            # Maps that differ only in min_dist would teach a discriminant the same classes.
            if layout.n_neighbors not in learned:
                classes = refine(points, labels, k)
                refined = compact(classes.labels(points), classes.labels(validation))
                candidates.append(Candidate(number, k, "features", mixture, *refined))
        learned.add(layout.n_neighbors)
    return candidates


def leading_components(fold: Fold) -> np.ndarray:
    """Return the fold's rows in as many dimensions as a discriminant can learn from them."""
    return fold.anchors[fold.anchor_of_row, : learnable_dimensions(len(fold.rows))]


def refine(points: np.ndarray, labels: np.ndarray, k: int) -> Gaussians:
    """Fit a discriminant to the labels, then to its own predictions to shed the map's mistakes."""
    classes = Gaussians.from_labels(points, labels, k)
    for _ in range(REFINEMENTS - 1):
        classes = Gaussians.from_labels(points, classes.labels(points), k)
    return classes


def compact(rows: np.ndarray, validation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both labellings in a byte a patient."""
    return rows.astype(np.int8), validation.astype(np.int8)
