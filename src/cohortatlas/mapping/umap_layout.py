"""UMAP on neighbours that are already known. Importing this module takes seconds."""

import warnings

import numpy as np
from umap import UMAP

from cohortatlas.mapping.neighbours import nearest


def umap_layout(
    points: np.ndarray,
    graph: tuple[np.ndarray, np.ndarray],
    min_dist: float,
    start: np.ndarray,
    epochs: int,
    seed: int,
) -> np.ndarray:
    """Return (n, 2) positions by UMAP.

    `graph` holds each point's neighbours, itself first, and their distances.
    """
    neighbours, distances = graph
    reducer = UMAP(
        n_neighbors=neighbours.shape[1],
        min_dist=min_dist,
        n_epochs=epochs,
        init=np.array(start, np.float32, order="C"),
        precomputed_knn=(np.array(neighbours, np.int32), np.array(distances, np.float32)),
        # Otherwise a small cohort's neighbours are searched again.
        force_approximation_algorithm=True,
        compatibility_layout=False,
        random_state=seed,
    )
    # UMAP warns that it cannot transform new points, which placement.py does instead.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return reducer.fit_transform(points).astype(np.float64)


def compile_umap() -> None:
    """Fill numba's cache once, so that parallel jobs do not each compile the same code."""
    points = np.random.default_rng(0).normal(size=(300, 4))
    distances, neighbours = nearest(points, points, 15)
    umap_layout(points, (neighbours, distances), 0.1, points[:, :2], epochs=50, seed=0)
