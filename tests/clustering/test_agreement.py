import numpy as np
import pytest
from clouds import planted
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score

from cohortatlas.clustering.agreement import adjusted_rand, match_clusters
from cohortatlas.clustering.gaussians import Gaussians


@pytest.mark.parametrize("seed", range(20))
def test_adjusted_rand_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(1 + seed, size=200).astype(np.int8)
    b = np.where(rng.random(200) < 0.5, a, rng.integers(1 + seed % 7, size=200))
    assert adjusted_rand(a, b) == pytest.approx(adjusted_rand_score(a, b))


def test_clusters_are_matched_one_to_one():
    partners, jaccard = match_clusters(
        np.array([0, 0, 0, 1, 1, 2]), np.array([2, 2, 0, 0, 0, 1]), 3
    )
    assert partners.tolist() == [2, 0, 1]
    assert jaccard.tolist() == pytest.approx([2 / 3, 2 / 3, 1])


def test_probabilities_agree_with_scipy():
    rng = np.random.default_rng(0)
    means, roots, points = (
        rng.normal(size=(3, 4)),
        rng.normal(size=(3, 4, 4)),
        rng.normal(size=(50, 4)),
    )
    covariances, mass = roots @ roots.swapaxes(1, 2) + np.eye(4), np.array([5.0, 3, 2])
    densities = [
        multivariate_normal(*pair).logpdf(points) for pair in zip(means, covariances, strict=True)
    ]
    expected = softmax(np.log(mass) + np.transpose(densities), axis=1)
    assert np.allclose(
        Gaussians.from_moments(mass, means, covariances).probabilities(points), expected
    )


def test_a_shared_covariance_gives_scikit_learns_linear_discriminant():
    points, truth = planted([1, 2, 3], 2000, 4, np.random.default_rng(0), distance=2)
    expected = LinearDiscriminantAnalysis().fit(points, truth).predict_proba(points)
    ours = Gaussians.from_labels(points, truth, 3, shared=True).probabilities(points)
    assert np.allclose(ours, expected, atol=0.005)
