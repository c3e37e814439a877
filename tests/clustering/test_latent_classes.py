import numpy as np
import pytest
from clouds import planted
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from cohortatlas.clustering.class_search import ClassSearch, from_posteriors, refined
from cohortatlas.clustering.distinct_classes import fit_varying_covariances
from cohortatlas.clustering.latent_classes import (
    COVARIANCES,
    SHARED,
    VARYING,
    Observations,
    relative_entropy,
)
from cohortatlas.clustering.scaling import Scaling


def observations(numbers, flags=None):
    flags = np.empty((len(numbers), 0)) if flags is None else flags
    indicators = np.stack([flags == 0, flags == 1], axis=2).reshape(len(numbers), -1)
    variables = np.arange(flags.shape[1]).repeat(2)
    return Observations(numbers, indicators, variables, np.full(numbers.shape[1], 1e-6))


def fitted(data, covariance, k):
    rng = np.random.default_rng(0)
    if covariance == VARYING:
        return fit_varying_covariances({k: fitted(data, SHARED, k)}, {}, data, rng)[k]
    return ClassSearch(data, covariance, rng).fit(k)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_a_likelihood_is_scipys_over_the_values_that_are_known(covariance):
    rng = np.random.default_rng(0)
    numbers, truth = planted([2, 1], 200, 4, rng, distance=4)
    numbers = numbers @ (np.eye(4) + 0.4)
    flags = 1.0 * (rng.random((200, 2)) < 0.2 + 0.5 * truth[:, None])
    numbers[:, 1:][rng.random((200, 3)) < 0.3] = flags[rng.random((200, 2)) < 0.1] = np.nan
    data = observations(numbers, flags)
    model = fitted(data, covariance, 2)
    joint = np.log(model.weights) + data.indicators @ np.log(model.chances).T
    for row, c in np.ndindex(joint.shape):
        known = ~np.isnan(numbers[row])
        spread = model.spread if covariance == SHARED else model.spread[c]
        spread = np.diag(spread) if spread.ndim == 1 else spread
        own = multivariate_normal(model.means[c, known], spread[np.ix_(known, known)])
        joint[row, c] += own.logpdf(numbers[row, known])
    assert model.log_likelihoods(data) == pytest.approx(logsumexp(joint, axis=1))
    assert np.allclose(model.chances.reshape(2, 2, 2).sum(axis=2), 1)


@pytest.mark.parametrize(
    ("covariance", "kind"), [("varying variances", "diag"), (SHARED, "tied"), (VARYING, "full")]
)
def test_the_fit_and_its_bic_match_scikit_learns(covariance, kind):
    numbers, _ = planted([3, 2, 1], 2000, 5, np.random.default_rng(1), distance=4)
    theirs = GaussianMixture(3, covariance_type=kind, n_init=3, tol=1e-5, random_state=0)
    data = observations(numbers)
    assert fitted(data, covariance, 3).bic(data) == pytest.approx(
        theirs.fit(numbers).bic(numbers), abs=2
    )


def test_a_shared_covariance_is_recovered_with_a_third_of_values_missing():
    rng = np.random.default_rng(2)
    truth, spread = rng.integers(2, size=4000), 0.3 * np.eye(4) + 0.7
    numbers = rng.multivariate_normal(np.zeros(4), spread, 4000) + np.outer(truth, [2, -2, 2, -2])
    numbers[rng.random(numbers.shape) < 1 / 3] = np.nan
    model = fitted(data := observations(numbers), "shared covariance", 2)
    assert np.allclose(model.spread, spread, atol=0.06)
    assert adjusted_rand_score(truth, model.probabilities(data).argmax(axis=1)) > 0.8


def test_each_class_s_own_covariance_is_recovered_with_a_fifth_of_values_missing():
    rng = np.random.default_rng(3)
    truth, signs = rng.integers(2, size=6000), np.array([1, -1, 1, -1])
    spreads = 0.3 * np.eye(4) + 0.7 * np.array([np.ones((4, 4)), 2 * np.outer(signs, signs)])
    noise = np.einsum("nij,nj->ni", np.linalg.cholesky(spreads)[truth], rng.normal(size=(6000, 4)))
    numbers = noise + np.outer(truth, [3, 3, -3, -3])
    data = observations(np.where(rng.random(numbers.shape) < 0.2, np.nan, numbers))
    model = refined(from_posteriors(np.eye(2)[truth], data, VARYING), data)
    assert np.allclose(model.spread, spreads, atol=0.12)


def test_equal_classes_gain_nothing_from_own_covariances_where_numbers_repeat():
    numbers = np.random.default_rng(0).normal(size=(300, 5)).repeat(2, axis=1)
    data, halves = observations(numbers), np.full((300, 2), 0.5)
    shared, own = (from_posteriors(halves, data, kind).spread for kind in (SHARED, VARYING))
    assert np.allclose(own, shared)


def test_entropy_runs_from_chance_to_certainty():
    assert relative_entropy(np.full((5, 4), 0.25)) == pytest.approx(0)
    assert relative_entropy(np.eye(4)) == 1


def test_sparse_levels_give_the_products_of_the_dense_terms():
    rng = np.random.default_rng(0)
    matrix = np.c_[rng.normal(size=(200, 2)), rng.random((200, 4)) < [0.05, 0.5, 0.6, 0.97]]
    matrix[:, 1:] += matrix[:, :1] > 1
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    data = Scaling.fit(matrix, np.arange(6)).observations(matrix)
    coefficients, posteriors = rng.normal(size=(3, len(data.terms))), rng.random((3, 200))
    assert data.indicators.any()
    assert np.allclose(data.weighted(coefficients), coefficients @ data.terms)
    assert np.allclose(data.sums(posteriors).terms, posteriors @ data.terms.T)
