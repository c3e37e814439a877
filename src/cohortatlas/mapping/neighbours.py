"""Exact nearest neighbours in many dimensions."""

import math

import numpy as np

_GRID_BITS = 14
_BLOCK_CELLS = 500_000
_SMALLEST_GROUP = 6


def nearest(
    references: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances to and positions of each query's nearest references, (n_queries, count).

    Points are first snapped to a fine grid of whole numbers. Every sum is then exact in float64,
    so a query's answer is the same in any batch and with any threads.
    """
    centre = references.mean(axis=0)
    step = (np.abs(references - centre).max() or 1.0) / 2**_GRID_BITS

    def snapped(points: np.ndarray) -> np.ndarray:
        return np.rint((points - centre) / step).astype(float)

    grid = snapped(references)
    # Adding less than one to each whole-numbered distance breaks ties by position.
    tie_breaks = np.arange(len(grid)) / 2 ** len(grid).bit_length()
    offsets, doubled = np.square(grid).sum(axis=1) + tie_breaks, -2 * grid.T
    distances = np.empty((len(queries), count))
    positions = np.empty((len(queries), count), np.int64)
    block = max(1, _BLOCK_CELLS // len(grid))
    for start in range(0, len(queries), block):
        rows = slice(start, start + block)
        points = snapped(queries[rows])
        scores = points @ doubled
        scores += offsets
        found = _lowest(scores, count)
        positions[rows] = np.take_along_axis(
            found, np.take_along_axis(scores, found, 1).argsort(), 1
        )
        squares = np.floor(np.take_along_axis(scores, positions[rows], 1))
        squares += np.square(points).sum(axis=1, keepdims=True)
        distances[rows] = np.sqrt(squares.clip(min=0)) * step
    return distances, positions


def _lowest(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of each row's `count` lowest scores, in no order.

    They lie in the `count` groups of columns with the lowest minima, which are quick to find.
    """
    n_rows, width = scores.shape
    if (size := math.isqrt(width // count)) < _SMALLEST_GROUP:
        return scores.argpartition(count - 1)[:, :count]
    n_groups = width // size
    minima = scores[:, : size * n_groups].reshape(n_rows, size, n_groups).min(axis=1)
    groups = minima.argpartition(count - 1)[:, None, :count]
    members = (groups + n_groups * np.arange(size)[:, None]).reshape(n_rows, -1)
    ungrouped = np.tile(np.arange(size * n_groups, width), (n_rows, 1))
    columns = np.hstack([members, ungrouped])
    candidates = scores.take(columns + width * np.arange(n_rows)[:, None])
    return np.take_along_axis(columns, candidates.argpartition(count - 1)[:, :count], 1)
