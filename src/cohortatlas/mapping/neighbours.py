"""Exact nearest neighbours in many dimensions, on the CPU or a GPU."""

import numpy as np
import torch

from cohortatlas.neural.device import best_device

_GRID_BITS = 14
_BLOCK_CELLS = 4_000_000


def nearest(
    references: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to and positions of each query's nearest references, both (n_queries, count).

    Points are first snapped to a fine grid of whole numbers. Every sum is then exact in float64,
    so a query's answer is the same in any batch, with any threads, on any device.
    """
    centre = references.mean(axis=0)
    step = (np.abs(references - centre).max() or 1.0) / 2**_GRID_BITS
    device = best_device()

    def snapped(points: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.rint((points - centre) / step), device=device).double()

    grid = snapped(references)
    # Adding less than one to each whole-numbered distance breaks ties by position.
    tie_breaks = torch.arange(len(grid), device=device).double() / 2 ** len(grid).bit_length()
    offsets = grid.square().sum(1) + tie_breaks
    distances = np.empty((len(queries), count))
    positions = np.empty((len(queries), count), np.int64)
    block = max(1, _BLOCK_CELLS // len(grid))
    for start in range(0, len(queries), block):
        rows = slice(start, start + block)
        points = snapped(queries[rows])
        closest, found = torch.addmm(offsets, points, grid.T, alpha=-2).topk(count, largest=False)
        squares = closest.floor() + points.square().sum(1, keepdim=True)
        distances[rows] = squares.clamp(min=0).sqrt().cpu().numpy() * step
        positions[rows] = found.cpu().numpy()
    return distances, positions
