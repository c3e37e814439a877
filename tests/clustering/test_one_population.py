import numpy as np
import pytest
from clouds import cluster_free, planted
from scipy.special import logsumexp
from scipy.stats import kstest, norm

from cohortatlas.clustering.class_search import ClassSearch
from cohortatlas.clustering.copula import latent_scores
from cohortatlas.clustering.fan import fan_log_densities
from cohortatlas.clustering.one_population import copula_contest, curve_contest, gains_of_classes
from cohortatlas.clustering.scaling import Scaling
from cohortatlas.clustering.verdict import Support


def beats_one_population(matrix, k):
    rng, (training, held_out) = np.random.default_rng(0), np.split(matrix, 2)
    scaling = Scaling.fit(training, np.arange(matrix.shape[1]))
    own, new = scaling.observations(training), scaling.observations(held_out)
    posteriors = ClassSearch(own, "equal variances", rng).fit(k).probabilities(own)
    rounds = (contest(own, new, posteriors, rng) for contest in (copula_contest, curve_contest))
    gains = min((gains_of_classes([one]) for one in rounds), key=sum)
    return Support.of(has_gap=False, agreement=1, gains=gains, people=0).beats_one_population


@pytest.mark.parametrize(
    "shape",
    ["correlated", "uniform", "turned_uniform", "skewed_and_correlated", "counts", "gappy", "bent"],
)
def test_classes_do_not_beat_one_population_of_any_shape(shape):
    assert not beats_one_population(1.0 * cluster_free(shape, 2000, 5, np.random.default_rng(1)), 3)


def fanning(n, rng):
    """Return patients whose spread grows with severity, and their true log density."""
    slopes, growths = np.array([2, -1.5, 1, 1.5, 0, 1]), np.array([1, 0.8, 1, 0.6, 1, 0])

    def given(severity):
        return norm(severity[:, None] * slopes, np.exp(severity[:, None] * growths / 2))

    points, grid = given(rng.normal(size=n)).rvs(random_state=rng), np.linspace(-6, 6, 241)
    joint = given(grid).logpdf(points[:, None]).sum(axis=2) + norm.logpdf(grid)
    return points, logsumexp(joint, axis=1) + np.log(grid[1] - grid[0])


def test_a_fitted_fan_is_nearly_as_likely_as_the_true_one():
    points, truth = fanning(4000, np.random.default_rng(0))
    halves = np.eye(2)[1 * (points[:2000, 0] > 0)]
    shortfall = (truth - fan_log_densities(points, 2000, halves))[2000:].mean()
    assert 0 < shortfall < 0.15


def test_classes_do_not_beat_one_population_in_which_the_sicker_vary_more():
    assert not beats_one_population(fanning(3000, np.random.default_rng(0))[0], 3)


def test_classes_without_a_gap_do():
    assert beats_one_population(planted([1, 1, 1], 3000, 8, np.random.default_rng(0), 3.8)[0], 3)


def test_scores_behind_flags_ties_and_missing_values_are_the_gaussian_that_made_them():
    rng = np.random.default_rng(0)
    normal = rng.multivariate_normal(np.zeros(3), 0.4 * np.eye(3) + 0.6, 4000)
    columns = np.c_[normal[:, 0] > 0.8, np.exp(normal[:, 1]).round(), normal[:, 2]]
    columns[rng.random(columns.shape) < 0.2] = np.nan
    scores = latent_scores(columns, 3000, rng)
    assert np.allclose(np.cov(scores.T), 0.4 * np.eye(3) + 0.6, atol=0.07)
    assert kstest(scores[3000:].sum(axis=1) / np.sqrt(6.6), "norm").pvalue > 0.01


def test_skew_that_has_nothing_to_do_with_the_classes_does_not_count_against_them():
    rng = np.random.default_rng(0)
    matrix = np.c_[planted([1, 1], 3000, 4, rng, 4.5)[0], rng.gamma(2, size=(3000, 3))]
    assert beats_one_population(matrix @ np.linalg.qr(rng.normal(size=(7, 7)))[0], 2)


def test_values_filled_in_at_their_expectation_do_not_count_against_classes():
    rng = np.random.default_rng(0)
    matrix = planted([1, 1, 1], 1600, 8, rng, 5)[0]
    matrix[:, :4] = np.where(rng.random((1600, 4)) < 0.5, np.nan, matrix[:, :4])
    assert beats_one_population(matrix, 3)
