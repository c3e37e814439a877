"""UMAP on neighbours that are already known. Importing this module takes a second."""

from functools import cache

import numpy as np
from scipy import sparse

from cohortatlas.mapping.deferred_kernels import deferred_kernels
from cohortatlas.mapping.neighbours import nearest

with deferred_kernels():
    from umap.umap_ import find_ab_params, fuzzy_simplicial_set, simplicial_set_embedding

_curve_of = cache(find_ab_params)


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
    return lay_out(fuzzy_graph(points, *graph), min_dist, start, epochs, seed)


def fuzzy_graph(
    points: np.ndarray, neighbours: np.ndarray, distances: np.ndarray
) -> sparse.csr_matrix:
    """Return UMAP's weighted graph, which layouts at any `min_dist` can share."""
    directed, *_ = fuzzy_simplicial_set(
        points,
        neighbours.shape[1],
        random_state=None,
        metric="euclidean",
        knn_indices=np.array(neighbours, np.int32),
        knn_dists=np.array(distances, np.float32),
        apply_set_operations=False,
        compatibility_layout=False,
    )
    # UMAP's own kernels for this union take 6 s to compile.
    directed = directed.tocsr()
    return directed + directed.T - directed.multiply(directed.T)


def lay_out(
    graph: sparse.csr_matrix,
    min_dist: float,
    start: np.ndarray,
    epochs: int,
    seed: int,
    negative_samples: int = 5,
    *,
    warm: bool = False,
) -> np.ndarray:
    """Return (n, 2) positions of a fuzzy graph's points. Other settings are `UMAP`'s defaults.

    A `warm` start is a finished layout, which is moved in smaller steps.
    """
    a, b = _curve_of(1.0, min_dist)
    positions, _ = simplicial_set_embedding(
        data=None,
        graph=graph,
        n_components=2,
        initial_alpha=1.0,
        a=a,
        b=b,
        gamma=1.0,
        negative_sample_rate=negative_samples,
        n_epochs=epochs,
        init=np.array(start, np.float32, order="C"),
        random_state=np.random.RandomState(seed),
        metric="euclidean",
        metric_kwds={},
        densmap=False,
        densmap_kwds={},
        output_dens=False,
        compatibility_layout=False,
        good_initialization=warm,
    )
    return positions.astype(np.float64)


def compile_umap() -> None:
    """Fill numba's cache once, so that parallel jobs do not each compile the same code."""
    # UMAP has one kernel for up to 1,024 points, and another for more.
    for size in (100, 1_100):
        points = np.random.default_rng(0).normal(size=(size, 4))
        distances, neighbours = nearest(points, points, 5)
        umap_layout(points, (neighbours, distances), 0.1, points[:, :2], epochs=11, seed=0)
