"""Full-covariance Gaussian mixtures on a map, fitted to a fine histogram of it.

The cost of EM then depends on the occupied cells, not on the number of patients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.clustering.latent_classes import normalise

CELLS_ACROSS = 48
CELL_VARIANCE = 1 / 12
LLOYD_STEPS, MAX_STEPS = 6, 100
TOLERANCE = 1e-3
LEAST_ISLAND = 0.002
"""As a share of patients."""


@dataclass(frozen=True)
class Histogram:
    centres: np.ndarray
    """The mean position of each occupied cell's patients, in cell widths from `origin`."""
    shares: np.ndarray
    origin: np.ndarray
    width: float

    @classmethod
    def of(cls, positions: np.ndarray, multiplicity: np.ndarray) -> Self:
        """Merge the positions that share a cell of a fine grid."""
        width = np.ptp(positions, axis=0).max() / CELLS_ACROSS or 1.0
        column, row = ((positions - positions.min(axis=0)) // width).astype(int).T
        _, cell = np.unique(column * (CELLS_ACROSS + 1) + row, return_inverse=True)
        counts, origin = np.bincount(cell, multiplicity), positions.mean(axis=0)
        sums = [np.bincount(cell, multiplicity * along) for along in (positions - origin).T / width]
        return cls(np.column_stack(sums) / counts[:, None], counts / counts.sum(), origin, width)

    def fit_mixtures(self, sizes: Sequence[int]) -> dict[int, Gaussians]:
        """Return the likelier of two fits for each k, up to the number of distinct positions.

        k-means starts well where clusters touch, single linkage where they differ much in size.
        """
        mixtures, islands = {}, self._islands()
        for k, labels in zip(range(1, max(sizes) + 1), self._k_means(), strict=False):
            other = next(islands, None)
            if k in sizes:
                fits = [self._maximise(own, k) for own in (labels, other) if own is not None]
                mixtures[k] = max(fits, key=lambda fit: fit[1])[0]
        return mixtures

    def _k_means(self) -> Iterator[np.ndarray]:
        """Labels for k = 1, 2, ..., each from those before by halving the widest cluster."""
        labels = np.zeros(len(self.shares), int)
        yield labels
        for k in range(2, len(labels) + 1):
            mass, x, y, xx, xy, yy = self._moments(np.arange(k - 1)[:, None] == labels)
            widest = np.argmax(mass * (xx + yy))
            angle = np.arctan2(2 * xy[widest], xx[widest] - yy[widest]) / 2
            along = (self.centres - [x[widest], y[widest]]) @ [np.cos(angle), np.sin(angle)]
            labels = np.where((labels == widest) & (along > 0), k - 1, labels)
            for _ in range(LLOYD_STEPS):
                mass, x, y = (np.bincount(labels, own, k) for own in self._weighted.T[:3])
                means = np.array([x, y]) / (mass + 1e-15)
                labels = (self.centres @ means - np.square(means).sum(axis=0) / 2).argmax(axis=1)
            yield labels

    def _islands(self) -> Iterator[np.ndarray | None]:
        """Labels by single linkage for k = 1, 2, ..., until an island is tiny."""
        yield None
        tree = linkage(self.centres, "single")
        for k in range(2, len(self.shares) + 1):
            labels = fcluster(tree, k, "maxclust") - 1
            sizes = np.bincount(labels, self.shares)
            if sizes.min() < LEAST_ISLAND:
                return
            yield labels if len(sizes) == k else None

    def _maximise(self, labels: np.ndarray, k: int) -> tuple[Gaussians, float]:
        """EM from hard labels. In the monomials, both of its steps are one matrix product."""
        posteriors, likelihood = np.arange(k)[:, None] == labels, -np.inf
        for _ in range(MAX_STEPS):
            mass, x, y, xx, xy, yy = self._moments(posteriors)
            xx, yy = xx + CELL_VARIANCE, yy + CELL_VARIANCE
            determinant = xx * yy - xy * xy
            a, b, c = np.array([yy, -xy, xx]) / determinant
            u, v = a * x + b * y, b * x + c * y
            constant = np.log(mass / np.sqrt(determinant)) - (u * x + v * y) / 2
            coefficients = np.array([constant, u, v, a / -2, -b, c / -2], np.float32)
            posteriors = coefficients.T @ self._monomials
            previous, likelihood = likelihood, float(self.shares @ normalise(posteriors))
            if likelihood - previous < TOLERANCE:
                break
        means = self.origin + self.width * np.array([x, y]).T
        covariances = self.width**2 * np.array([[xx, xy], [xy, yy]]).T
        return Gaussians.from_moments(mass, means, covariances), likelihood

    def _moments(self, posteriors: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each component's mass, mean (x, y) and covariance (xx, xy, yy)."""
        sums = (posteriors.astype(np.float32, copy=False) @ self._weighted).T.astype(float)
        mass = sums[0] + 1e-15
        x, y, xx, xy, yy = sums[1:] / mass
        return mass, x, y, xx - x * x, xy - x * y, yy - y * y

    @cached_property
    def _monomials(self) -> np.ndarray:
        x, y = self.centres.T
        return np.array([np.ones_like(x), x, y, x * x, x * y, y * y], np.float32)

    @cached_property
    def _weighted(self) -> np.ndarray:
        return (self._monomials * self.shares.astype(np.float32)).T
