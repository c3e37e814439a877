"""The test for any clusters at all: are held-out patients scarce along a cluster's border?

Stability is not evidence, since one stretched cloud splits the same way every time. But cut one convex
cloud anywhere, and patients are at least as dense at the cut as on its sparser side. So each
patient's signed distance from a cluster's border is measured, three windows on that scale (outside,
border, inside) are fixed on training patients, and held-out patients are counted in them. Unless
there is a gap, the border's count is binomially no smaller than one of the others.

Where all features are sparse codes, cooccurrence.py adds its own evidence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from cohortatlas.clustering.cooccurrence import cooccurrence_p_value, is_sparse_codes
from cohortatlas.clustering.filling import fill_at_random
from cohortatlas.clustering.gaussians import Gaussians, learnable_dimensions
from cohortatlas.clustering.valleys import valley_p_value
from cohortatlas.stats.batches import in_batches

ERROR_RATE = 0.01
"""The chance of finding clusters where there are none, after any search."""

MAX_LANDMARKS = 2_000
BLOCK_ROWS = 512
# How thin the border must be, as a share of the density on either side. Distances from a curved
# border are approximate, and nearest-patient distances can halve the density there by themselves.
GAUSSIAN_DEPTH = 0.75
NEAREST_DEPTH = 0.3
N_BORDERS = 3


def resolution(matrix: np.ndarray) -> np.ndarray:
    """Return each column's typical step between neighbouring values: 1 for flags and counts."""
    steps = [np.diff(np.unique(column[~np.isnan(column)])) for column in matrix.T]
    return np.array([np.median(step) if len(step) else 0.0 for step in steps])


def corrected(p_values: np.ndarray, searched: float) -> float:
    """Return the least of the clusters' p-values, after Bonferroni's correction.

    The labelling may spend one part in `searched` of the error rate.
    """
    return min(1.0, float(p_values.min() * len(p_values) * searched))


def has_clusters(p_values: np.ndarray, searched: float) -> bool:
    """Return whether any gap is significant after the correction."""
    return corrected(p_values, searched) <= ERROR_RATE


def is_set_apart(p_values: np.ndarray) -> np.ndarray:
    """Return which gaps count, once `has_clusters` has established that there are clusters."""
    return p_values <= ERROR_RATE


@dataclass(frozen=True)
class Borders:
    """The flat, curved and free-form borders of one labelling."""

    points: np.ndarray
    sphered: np.ndarray
    """The points in units of each axis's spread, in which the Gaussians lie."""
    flat: Gaussians
    curved: Gaussians
    landmarks: list[np.ndarray]
    """For each cluster, some of its training rows."""

    def depths(self, clusters: np.ndarray, rows: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield how far patients lie on one cluster's side of its border with another.

        Shape (n_rows, n_clusters, n_clusters), for each kind in turn, with how thin it must be.
        """
        for classes in (self.flat, self.curved):
            yield (
                _discriminant_depths(classes.reordered(clusters), self.sphered[rows]),
                GAUSSIAN_DEPTH,
            )
        nearest = np.column_stack([self._to_nearest(self.landmarks[c], rows) for c in clusters])
        yield nearest[:, None, :] - nearest[:, :, None], NEAREST_DEPTH

    def _to_nearest(self, landmarks: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's distance to the nearest landmark other than itself."""
        doubled, nearest = -2 * self.points[landmarks], []
        for block in in_batches(rows, BLOCK_ROWS):
            squares = doubled @ self.points[block].T
            squares += self._lengths[landmarks, None]
            _, *same = np.intersect1d(landmarks, block, assume_unique=True, return_indices=True)
            squares[*same] = np.inf
            nearest.append(squares.min(axis=0, initial=np.inf) + self._lengths[block])
        return np.sqrt(np.concatenate(nearest).clip(min=0)).clip(max=1e30)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.square(self.points).sum(axis=1)


@dataclass(frozen=True)
class GapTest:
    """Prepared once for a set of patients, then asked about any labelling of the training ones."""

    points: np.ndarray
    """Principal components of the training patients, then of the held-out ones."""
    n_training: int
    codes: np.ndarray | None
    """The same patients' features as booleans, if they are all sparse codes."""

    @classmethod
    def prepare(
        cls, training: np.ndarray, held_out: np.ndarray, steps: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """Place training and held-out patients in the space in which gaps are sought.

        Both matrices are (n_patients, n_features); held-out patients had no part in the labels.

        Each NaN is filled with a plausible random value, and each value is spread evenly over its
        `steps`. A heap of imputed means, or the space between yes and no, is then no gap.
        """
        matrix = np.hstack([training.T, held_out.T], dtype=np.float32).T
        codes = matrix == 1 if is_sparse_codes(matrix) else None
        fill_at_random(matrix, len(training), rng)
        if steps.any():
            matrix += (rng.random(matrix.shape, np.float32) - 0.5) * steps
        matrix -= matrix[: len(training)].mean(axis=0)
        fitted = matrix[: len(training)].astype(float)
        axes = np.linalg.eigh(fitted.T @ fitted).eigenvectors[:, ::-1]
        n_dims = learnable_dimensions(len(training))
        return cls(matrix @ axes[:, :n_dims].astype(np.float32), len(training), codes)

    def p_values(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Return each cluster's p-value of a gap along its border with all other patients."""
        clusters = np.unique(labels)
        p_values = np.ones((N_BORDERS + (self.codes is not None), k))
        if len(clusters) < 2:
            return p_values[0]
        borders = self._borders(labels, k).depths(clusters, np.arange(len(self.points)))
        for kind, (depths, thinness) in enumerate(borders):
            inside = np.where(np.eye(len(clusters), dtype=bool), np.inf, depths).min(axis=2)
            for cluster, own in zip(clusters, inside.T, strict=True):
                training, held_out = np.split(own, [self.n_training])
                p_values[kind, cluster] = valley_p_value(training, held_out, thinness)
        if self.codes is not None:
            training, held_out = np.split(self.codes, [self.n_training])
            for cluster in clusters:
                p_values[-1, cluster] = cooccurrence_p_value(training, labels == cluster, held_out)
        return np.minimum(1, p_values.min(axis=0) * len(p_values))

    def pair_p_values(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Return the p-value of a gap between each two clusters; (k, k), with 0 on the diagonal.

        Two parts of one cloud that do not touch also have a gap between them. So this shows where a
        labelling cuts through a group, but it is no evidence that groups exist.
        """
        p_values = 1 - np.eye(k)
        for a, b, p_value in self._pairs(labels, k):
            p_values[a, b] = p_values[b, a] = p_value
        return p_values

    def sets_all_apart(self, labels: np.ndarray, k: int) -> bool:
        """Return whether every two of the k clusters have a gap, stopping at the first without."""
        is_whole = len(np.unique(labels)) == k
        return is_whole and all(p_value <= ERROR_RATE for *_, p_value in self._pairs(labels, k))

    def _pairs(self, labels: np.ndarray, k: int) -> Iterator[tuple[int, int, float]]:
        """Each two clusters and the p-value of a gap between them, the closest first."""
        centres = {
            c: self.points[: self.n_training][labels == c].mean(axis=0) for c in np.unique(labels)
        }
        pairs = sorted(
            combinations(centres, 2),
            key=lambda pair: np.linalg.norm(centres[pair[0]] - centres[pair[1]]),
        )
        borders = self._borders(labels, k)
        # Flat borders let an overlapping third cluster take a pair's middle, and so fake a gap.
        home = borders.curved.labels(self._sphered)
        for a, b in pairs:
            rows = np.flatnonzero((home == a) | (home == b))
            is_training = rows < self.n_training
            smallest = min(
                valley_p_value(depths[is_training, 0, 1], depths[~is_training, 0, 1], thinness)
                for depths, thinness in borders.depths(np.r_[a, b], rows)
            )
            yield a, b, min(1, N_BORDERS * smallest)

    def _borders(self, labels: np.ndarray, k: int) -> Borders:
        training = self._sphered[: self.n_training]
        flat, curved = (Gaussians.from_labels(training, labels, k, shared=s) for s in (True, False))
        rows = np.unique(np.linspace(0, self.n_training - 1, MAX_LANDMARKS).astype(int))
        landmarks = [rows[labels[rows] == cluster] for cluster in range(k)]
        return Borders(self.points, self._sphered, flat, curved, landmarks)

    @cached_property
    def _sphered(self) -> np.ndarray:
        spread = self.points[: self.n_training].std(axis=0)
        return self.points / np.maximum(spread, 1e-3 * spread.max())


def _discriminant_depths(classes: Gaussians, points: np.ndarray) -> np.ndarray:
    """To first order, the distance to a border is the log-odds divided by their slope."""
    k = len(classes.weights)
    whitened = [classes.whitened(points, c) for c in range(k)]
    scores = classes.log_peaks() - np.stack([np.einsum("nd,nd->n", w, w) for w in whitened], 1) / 2
    whiteners = classes.whiteners.astype(points.dtype)
    slopes = np.stack([w @ whiteners[c].T for c, w in enumerate(whitened)], axis=1)
    products = slopes @ slopes.swapaxes(1, 2)
    own = np.diagonal(products, axis1=1, axis2=2)
    steepness = np.sqrt(np.maximum(own[:, :, None] + own[:, None, :] - 2 * products, 1e-12))
    return (scores[:, :, None] - scores[:, None, :]) / steepness
