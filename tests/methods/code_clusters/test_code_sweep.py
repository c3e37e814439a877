import numpy as np
import pytest
from scipy.stats import norm
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score, silhouette_score

from cohortatlas.clustering import validity as indices
from cohortatlas.methods.code_clusters.fit.sweep import DistinctPoints, sweep, validity


@pytest.mark.parametrize("seed", range(3))
def test_labels_and_indices_match_scikit_learn_on_uncollapsed_rows(seed):
    rng = np.random.default_rng(seed)
    distinct = rng.normal(size=(150, 4)) + 3 * rng.integers(3, size=(150, 1))
    latent = distinct[np.r_[rng.integers(150, size=250), np.zeros(100, int)]]
    cloud = DistinctPoints.of(latent)
    labellings = sweep(cloud, range(2, 8), seed)
    for row in validity(cloud, labellings, seed).itertuples():
        labels = labellings[row.algorithm, row.k][cloud.point_of_row]
        if row.algorithm == "ward":
            assert (
                adjusted_rand_score(labels, AgglomerativeClustering(row.k).fit_predict(latent)) == 1
            )
        assert row.silhouette == pytest.approx(silhouette_score(latent, labels), abs=1e-6)
        assert row.davies_bouldin == pytest.approx(davies_bouldin_score(latent, labels), abs=1e-6)
        residuals = latent - np.stack([latent[labels == c].mean(0) for c in range(row.k)])[labels]
        fit = norm.logpdf(residuals, scale=residuals.std()).sum()
        fit += np.log(np.bincount(labels) / 350)[labels].sum()
        assert row.bic == pytest.approx(5 * row.k * np.log(350) - 2 * fit)


def test_a_sampled_silhouette_sees_twelve_patients_among_120_000():
    rng = np.random.default_rng(0)
    labels = (np.arange(120_000) < 12).astype(int)
    points = rng.normal(size=(120_000, 2)) + [100, 0] * labels[:, None]
    [score] = indices.silhouettes(points, np.ones(120_000), labels[None], rng)
    # Two standard normal points in the plane are on average the root of pi apart.
    assert score == pytest.approx(1 - np.sqrt(np.pi) / 100, abs=0.002)
