import numpy as np
from sklearn.neighbors import NearestNeighbors

from cohortatlas.mapping.neighbours import nearest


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
