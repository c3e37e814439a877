"""Full-covariance Gaussian mixtures on a map, fitted to a fine histogram of it.

The cost of EM then depends on the occupied cells, not on the number of patients.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans

from cohortatlas.clustering.gaussians import Gaussians

CELLS_ACROSS = 48
MAX_STEPS = 100
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Histogram:
    centres: np.ndarray
    """The mean position of each occupied cell's patients."""
    counts: np.ndarray
    cell_variance: float

    @classmethod
    def of(cls, positions: np.ndarray, multiplicity: np.ndarray) -> Self:
        """Merge the positions that share a cell of a fine grid."""
        width = np.ptp(positions, axis=0).max() / CELLS_ACROSS or 1.0
        column, row = ((positions - positions.min(axis=0)) // width).astype(int).T
        _, cell = np.unique(column * (CELLS_ACROSS + 1) + row, return_inverse=True)
        counts = np.bincount(cell, multiplicity)
        sums = [np.bincount(cell, multiplicity * coordinate) for coordinate in positions.T]
        return cls(np.column_stack(sums) / counts[:, None], counts, width**2 / 12)

    def fit_mixture(self, k: int, seed: int) -> Gaussians | None:
        """Return the likelier of two fits, or None if there are fewer than k distinct positions.

        k-means starts well where clusters touch, single linkage where they differ much in size.
        """
        if k > len(self.counts):
            return None
        means = KMeans(k, n_init=2, random_state=seed).fit(self.centres, sample_weight=self.counts)
        starts = [means.labels_]
        islands = fcluster(self._single_linkage, k, "maxclust") - 1 if k > 1 else starts[0]
        if np.bincount(islands, self.counts, k).min() >= 0.002 * self.counts.sum():
            starts.append(islands)
        return max((self._maximise(labels, k) for labels in starts), key=lambda fit: fit[1])[0]

    @cached_property
    def _single_linkage(self) -> np.ndarray:
        return linkage(self.centres, "single")

    def _maximise(self, labels: np.ndarray, k: int) -> tuple[Gaussians, float]:
        """EM from hard labels. In these monomials, both of its steps are one matrix product."""
        x, y = self.centres.T
        monomials = np.stack([x * x, x * y, x * y, y * y, x, y, np.ones_like(x)])
        shares = self.counts / self.counts.sum()
        responsibility, likelihood = np.eye(k)[:, labels], -np.inf
        for _ in range(MAX_STEPS):
            sums = (responsibility * shares) @ monomials.T
            mass = sums[:, 6] + 1e-15
            means = sums[:, 4:6] / mass[:, None]
            covariances = (sums[:, :4] / mass[:, None]).reshape(k, 2, 2)
            covariances += self.cell_variance * np.eye(2) - means[:, :, None] * means[:, None, :]
            mixture = Gaussians.from_moments(mass, means, covariances)

            precisions = mixture.whiteners @ mixture.whiteners.swapaxes(1, 2)
            linear = np.einsum("kij,kj->ki", precisions, means)
            constant = mixture.log_peaks() - (linear * means).sum(axis=1) / 2
            log_joint = (
                np.column_stack([precisions.reshape(k, 4) / -2, linear, constant]) @ monomials
            )
            peak = log_joint.max(axis=0)
            responsibility = np.exp(np.maximum(log_joint - peak, -50))
            density = responsibility.sum(axis=0)
            responsibility /= density
            previous, likelihood = likelihood, float(shares @ (peak + np.log(density)))
            if likelihood - previous < TOLERANCE:
                break
        return mixture, likelihood
