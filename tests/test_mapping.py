import numba
import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from cohortatlas.mapping.deferred_kernels import deferred_kernels
from cohortatlas.mapping.neighbours import nearest
from cohortatlas.mapping.umap_layout import umap_layout


def test_distances_agree_with_scikit_learn():
    references, queries = np.split(np.random.default_rng(0).normal(size=(900, 30)), [800])
    expected, expected_positions = (
        NearestNeighbors(n_neighbors=10).fit(references).kneighbors(queries)
    )
    distances, positions = nearest(references, queries, 10)
    assert np.allclose(distances, expected, atol=1e-3)
    assert np.mean(positions == expected_positions) > 0.99


def test_ties_fall_the_same_way_alone_and_in_a_batch():
    references, queries = np.split(np.random.default_rng(0).integers(2, size=(560, 12)) / 3, [500])
    together = nearest(references, queries, 20)[1]
    alone = [nearest(references, query[None], 20)[1][0] for query in queries]
    assert np.array_equal(together, alone)


@pytest.mark.parametrize("size", [200, 1100])
def test_a_layout_is_that_of_umaps_own_estimator(size):
    from umap import UMAP

    points = np.random.default_rng(0).normal(size=(size, 5))
    distances, neighbours = nearest(points, points, 10)
    start = points[:, :2].astype(np.float32)
    known = neighbours.astype(np.int32), distances.astype(np.float32)
    stock = UMAP(10, n_epochs=20, init=start, precomputed_knn=known, random_state=1, n_jobs=1)
    stock.set_params(force_approximation_algorithm=True, compatibility_layout=False)
    with pytest.warns(UserWarning, match="transform"):
        expected = stock.fit_transform(points)
    assert np.allclose(umap_layout(points, (neighbours, distances), 0.1, start, 20, 1), expected)


def test_a_deferred_kernel_is_compiled_on_first_use_as_it_was_declared():
    with deferred_kernels():

        @numba.njit("i8(i8)")
        def factorial(n):
            return n * factorial(n - 1) if n else 1

        @numba.njit(["f4(f4)"])
        def third(x):
            return x / 3

    assert factorial.signatures == third.signatures == []
    assert numba.njit(lambda n: factorial(n) + 1)(4) == 25
    assert third.signatures == []
    assert third(1.0) == float(np.float32(1 / 3))
    assert numba.njit("i8()")(lambda: 1).signatures


@pytest.mark.parametrize("count", [1, 7, 25, 400])
def test_the_nearest_are_those_of_a_full_sort_with_ties_by_position(count):
    references = np.random.default_rng(0).integers(2, size=(1_007, 10))
    # Mirrored, so that they are centred and lie on the grid.
    references = np.vstack([references, -references])
    squares = np.square(references[-40:, None] - references).sum(axis=2)
    expected = squares.argsort(kind="stable")[:, :count]
    assert np.array_equal(nearest(references, references[-40:], count)[1], expected)
