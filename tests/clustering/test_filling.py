import numpy as np
import pytest
from scipy import stats

from cohortatlas.clustering.filling import _drawn, fill_at_random, normal_scores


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


@pytest.mark.parametrize("decimals", [0, 2, 8])
def test_normal_scores_are_standardised_quantiles_of_scipys_mid_ranks(decimals):
    rng = np.random.default_rng(decimals)
    column = np.where(rng.random(500) < 0.2, np.nan, rng.lognormal(size=500).round(decimals))
    known = column[~np.isnan(column)]
    expected = stats.zscore(stats.norm.ppf((stats.rankdata(known) - 0.5) / len(known)))
    scores = normal_scores(column, np.sort(known))
    assert scores[~np.isnan(column)] == pytest.approx(expected, abs=1e-5)
    assert not scores[np.isnan(column)].any()


def test_draws_from_cholesky_roots_are_those_of_a_general_solver():
    rng = np.random.default_rng(0)
    factors, (pulls, jolts) = rng.normal(size=(9, 6, 8)), rng.normal(size=(2, 9, 6))
    precisions = factors @ factors.mT
    roots = np.linalg.cholesky(precisions)
    expected = np.linalg.solve(precisions, pulls[..., None] + roots @ jolts[..., None])[..., 0]
    assert _drawn(roots, pulls, jolts) == pytest.approx(expected)
