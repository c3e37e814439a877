"""Cluster validity indices for weighted points, where a weight counts identical patients.

Points are (n_points, n_dims). Labels count from 0, and every label has a point.
"""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

MAX_SILHOUETTE_POINTS = 10_000
_BLOCK_CELLS = 500_000


def membership(labels: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Return a (k, n_points) matrix with each point's weight in its cluster's row."""
    return sparse.csr_array((weights.astype(float), (labels, np.arange(len(labels)))))


def centres(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each cluster's weighted mean."""
    return membership(labels, weights) @ points / np.bincount(labels, weights)[:, None]


def davies_bouldin(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> float:
    """Lower is better."""
    means = centres(points, weights, labels)
    radii = np.linalg.norm(points - means[labels], axis=1)
    spread = np.bincount(labels, weights * radii) / np.bincount(labels, weights)
    apart = cdist(means, means)
    apart[apart == 0] = np.inf
    return float(((spread[:, None] + spread) / apart).max(axis=1).mean())


def spherical_bic(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> float:
    """BIC of a mixture of spherical Gaussians with one variance; lower is better."""
    sizes, n, n_dims = np.bincount(labels, weights), weights.sum(), points.shape[1]
    squares = weights @ np.square(points - centres(points, weights, labels)[labels]).sum(axis=1)
    variance = max(squares / (n * n_dims), 1e-12)
    fit = sizes @ np.log(sizes / n) - n * n_dims / 2 * (np.log(2 * np.pi * variance) + 1)
    return float(len(sizes) * (n_dims + 1) * np.log(n) - 2 * fit)


def silhouettes(
    points: np.ndarray, weights: np.ndarray, labellings: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the mean silhouette of each of (n_labellings, n_points), in one pass over distances."""
    if len(points) > MAX_SILHOUETTE_POINTS:
        chance = _chance_of_sampling(weights, labellings)
        kept = rng.random(len(points)) < chance
        points, weights, labellings = points[kept], (weights / chance)[kept], labellings[:, kept]
    # Points that share every label are summed once, however many labellings there are.
    cells, cell_of_point = np.unique(labellings, axis=1, return_inverse=True)
    to_cells = _summed_distances(points, membership(cell_of_point, weights))
    scores = []
    for labels, cell_labels in zip(labellings, cells, strict=True):
        sums = membership(cell_labels, np.ones(len(cell_labels))) @ to_cells
        scores.append(_silhouette(sums, weights, labels))
    return np.array(scores)


def _chance_of_sampling(weights: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """Every cluster has a quota, so a small one is kept whole."""
    shares = [
        weights / np.bincount(labels, weights)[labels] / (labels.max() + 1) for labels in labellings
    ]
    return np.minimum(MAX_SILHOUETTE_POINTS / 2 * np.max(shares, axis=0), 1)


def _summed_distances(points: np.ndarray, members: sparse.csr_array) -> np.ndarray:
    """Shape (n_sets, n_points): each point's total distance to each set's members."""
    centred = points - points.mean(axis=0)
    lengths, ones = np.square(centred).sum(axis=1), np.ones(len(points))
    left = np.column_stack([-2 * centred, lengths, ones])
    right = np.column_stack([centred, ones, lengths])
    block = max(1, _BLOCK_CELLS // len(points))
    sums = []
    for start in range(0, len(points), block):
        squares = left @ right[start : start + block].T
        sums.append(members @ np.sqrt(np.abs(squares, out=squares), out=squares))
    return np.hstack(sums)


def _silhouette(sums: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> float:
    sizes, own = np.bincount(labels, weights), (labels, np.arange(len(labels)))
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    means = sums / sizes[:, None]
    means[own] = np.inf
    nearest = means.min(axis=0)
    widths = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300)
    return float(np.average(widths * (sizes[labels] > 1), weights=weights))
