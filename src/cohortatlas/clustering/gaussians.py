"""A Gaussian for each cluster: a mixture's components, or a discriminant's classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

ROWS_PER_DIMENSION, MAX_DIMENSIONS = 20, 64
BLOCK_CELLS = 65_000
"""Points are taken in blocks that stay in the processor's cache."""


def learnable_dimensions(n_rows: int) -> int:
    """Return how many dimensions a discriminant can learn from so many rows."""
    return int(np.clip(n_rows // ROWS_PER_DIMENSION, 2, MAX_DIMENSIONS))


@dataclass(frozen=True)
class Gaussians:
    weights: np.ndarray
    """Shape (k,). An empty cluster has weight 0 and is never predicted."""
    means: np.ndarray
    """Shape (k, n_dims)."""
    whiteners: np.ndarray
    """Shape (k, n_dims, n_dims); triangular, and `(x - mean) @ whitener` has unit covariance."""

    @classmethod
    def from_moments(cls, mass: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Self:
        """Build the Gaussians from each cluster's mass, mean and covariance."""
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).swapaxes(1, 2)
        return cls(mass / mass.sum(), means, whiteners)

    @classmethod
    def from_labels(
        cls, points: np.ndarray, labels: np.ndarray, k: int, *, shared: bool = False
    ) -> Self:
        """Fit a quadratic discriminant, or a linear one if the covariance is shared.

        Each covariance is shrunk to the pooled one by as many patients as there are dimensions, so
        that small clusters stay well conditioned.
        """
        n_dims = points.shape[1]
        sizes = np.bincount(labels, minlength=k).astype(float)
        means, scatters = np.zeros((k, n_dims)), np.zeros((k, n_dims, n_dims))
        for cluster in np.flatnonzero(sizes):
            members = points[labels == cluster]
            means[cluster] = mean = members.mean(axis=0)
            centred = members - mean
            scatters[cluster] = centred.T @ centred
        pooled = scatters.sum(axis=0) / len(points)
        own = (scatters + n_dims * pooled) / (sizes + n_dims)[:, None, None]
        ridge = 1e-4 * (np.trace(pooled) + sizes @ np.square(means).sum(1) / len(points)) / n_dims
        covariances = np.broadcast_to(pooled, own.shape) if shared else own
        return cls.from_moments(sizes, means, covariances + (ridge + 1e-12) * np.eye(n_dims))

    def whitened(self, points: np.ndarray, cluster: int) -> np.ndarray:
        """Return the points in coordinates in which the cluster is a standard normal."""
        whitener = self.whiteners[cluster].astype(points.dtype)
        return (points - self.means[cluster].astype(points.dtype)) @ whitener

    def log_peaks(self) -> np.ndarray:
        """Log of weight times density at each mean, up to a constant."""
        log_scales = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        return np.log(np.maximum(self.weights, 1e-300)) + log_scales

    def log_joint(self, points: np.ndarray) -> np.ndarray:
        """Return the log of weight times density, up to a constant; (n_points, k)."""
        distances = np.full((len(self.weights), len(points)), np.inf)
        means, whiteners = (own.astype(points.dtype) for own in (self.means, self.whiteners))
        size = max(1, BLOCK_CELLS // points.shape[1])
        for rows in (slice(first, first + size) for first in range(0, len(points), size)):
            # With points in columns, NumPy's inner loops are long however few the dimensions.
            columns = np.ascontiguousarray(points[rows].T)
            for cluster in np.flatnonzero(self.weights):
                whitened = whiteners[cluster].T @ (columns - means[cluster, :, None])
                distances[cluster, rows] = np.einsum("dn,dn->n", whitened, whitened)
        return self.log_peaks() - distances.T / 2

    def labels(self, points: np.ndarray) -> np.ndarray:
        """Return each point's likeliest cluster."""
        return self.log_joint(points).argmax(axis=1)

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """Return each point's probability of belonging to each cluster; (n_points, k)."""
        log_joint = self.log_joint(points)
        odds = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def reordered(self, order: np.ndarray) -> Self:
        """Return the same Gaussians, numbered in another order."""
        return type(self)(self.weights[order], self.means[order], self.whiteners[order])
