import numpy as np

from cohortatlas.clustering.filling import fill_at_random


def test_filled_rows_have_the_recorded_rows_values_and_correlations():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(6000, 1)) + rng.normal(size=(6000, 4)) * [0.2, 0.2, 1, 1]
    whole[:, 3] = np.exp(whole[:, 3])
    matrix, lacking = whole.copy(), rng.random(6000) < 0.4
    matrix[lacking, 1:] = np.nan
    fill_at_random(matrix, 3000, rng)
    assert np.array_equal(matrix[~lacking], whole[~lacking])
    assert np.isin(matrix[lacking, 1:], whole[:3000]).all()
    assert np.allclose(*(np.corrcoef(m[lacking, :3].T) for m in (matrix, whole)), atol=0.04)
    quartiles = (np.quantile(m[lacking, 3], [0.25, 0.5, 0.75]) for m in (matrix, whole))
    assert np.allclose(*quartiles, rtol=0.15)


def test_constant_and_empty_columns_are_filled():
    matrix = np.array([[1, np.nan, 0], [1, np.nan, 1], [np.nan, np.nan, 1]])
    fill_at_random(matrix, 2, np.random.default_rng(0))
    assert matrix.tolist() == [[1, 0, 0], [1, 0, 1], [1, 0, 1]]
