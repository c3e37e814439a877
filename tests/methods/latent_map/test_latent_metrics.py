"""Scores against SciPy, scikit-learn and geometry."""

import numpy as np
import pandas as pd
import pytest
from openTSNE.affinity import MultiscaleMixture
from openTSNE.tsne import kl_divergence_bh
from scipy.spatial import ConvexHull, procrustes
from scipy.spatial.distance import cdist, pdist
from scipy.stats import gaussian_kde, pearsonr, spearmanr
from sklearn.manifold import trustworthiness
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsRegressor

from cohortatlas.methods.latent_map.fit.choice import front
from cohortatlas.methods.latent_map.fit.metrics import Reference, area_ratios, permuted
from cohortatlas.methods.latent_map.fit.tsne_gradient import exact_gradient
from cohortatlas.methods.latent_map.model import NeighbourRisk
from cohortatlas.methods.latent_map.report.cells import CellMap, case_density


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_fidelity_matches_the_libraries(rng):
    points = rng.normal(size=(120, 5))
    positions = np.tanh(points @ rng.normal(size=(5, 2)))
    a, b = pdist(points), pdist(positions)
    nearest = [cdist(p, p).argsort()[:, 1:11] for p in (points, positions)]
    assert Reference.of(points, 10**6, rng).fidelity(positions) == pytest.approx(
        {
            "pearson": pearsonr(a, b).statistic,
            "spearman": spearmanr(a, b).statistic,
            "procrustes": procrustes(points, np.pad(positions, [(0, 0), (0, 3)]))[2],
            "trustworthiness": trustworthiness(points, positions, n_neighbors=10),
            "neighbour_recall": np.mean(
                [len({*x} & {*y}) / 10 for x, y in zip(*nearest, strict=True)]
            ),
        }
    )


def test_ties_get_mid_ranks_and_a_point_is_no_map(rng):
    points = rng.integers(2, size=(80, 4)).astype(float)
    reference = Reference.of(points, 10**6, rng)
    expected = spearmanr(pdist(points), pdist(points[:, :2])).statistic
    assert reference.fidelity(points[:, :2])["spearman"] == pytest.approx(expected)
    for positions in (np.ones((80, 2)), np.full((80, 2), np.nan)):
        assert np.isnan([*reference.fidelity(positions).values()]).all()


def test_area_ratios_leave_out_patients_of_unknown_status(rng):
    positions = rng.normal(size=(300, 2))
    status = np.where(rng.random(300) < 0.2, np.nan, positions[:, 0] > 0.5)
    groups = positions[status == 1], positions[~np.isnan(status)]
    ellipses = [np.linalg.det(GaussianMixture(reg_covar=0).fit(g).covariances_[0]) for g in groups]
    gmm, convex, _ = area_ratios(positions, status[None])[0]
    assert gmm == pytest.approx(np.sqrt(ellipses[0] / ellipses[1]))
    assert convex == pytest.approx(ConvexHull(groups[0]).volume / ConvexHull(groups[1]).volume)
    assert area_ratios(positions, permuted(status, 30, rng))[:, 0].mean() == pytest.approx(
        1, abs=0.1
    )
    assert np.isnan(area_ratios(positions[:, [0, 0]], status[None])).all()


def test_the_concave_hull_follows_an_l_shape(rng):
    positions = rng.random((3000, 2))
    status = (positions < 0.5).any(axis=1).astype(float)
    assert area_ratios(positions, status[None])[0, 1:] == pytest.approx([7 / 8, 3 / 4], abs=0.04)


def test_the_front_holds_exactly_the_unbeaten(rng):
    grid = pd.DataFrame(rng.random((60, 2)), columns=["spearman", "gmm_ratio"])
    unbeaten = [
        i for i, s, g in grid.itertuples() if not ((grid.spearman > s) & (grid.gmm_ratio < g)).any()
    ]
    assert sorted(front(grid)) == unbeaten


def test_risk_is_the_share_among_the_nearest_of_known_status(rng):
    positions, queries = rng.normal(size=(400, 2)), rng.normal(size=(30, 2))
    status = rng.choice([0, 1, np.nan], 400)
    known = ~np.isnan(status)
    share = KNeighborsRegressor(20).fit(positions[known], status[known]).predict(queries)
    expected = (20 * share + np.nanmean(status)) / 21
    np.testing.assert_allclose(NeighbourRisk(positions, status, 20).at(queries), expected)
    assert np.isnan(NeighbourRisk(positions, status * np.nan, 20).at(queries)).all()


def test_identical_patients_all_count():
    positions = np.repeat([[0.0, 0], [1, 1]], 100, axis=0)
    status = np.repeat([1.0, 0, 1, 0], [30, 70, 30, 70])
    assert NeighbourRisk(positions, status, 10).at(np.zeros((1, 2))) == pytest.approx([0.3])


def test_density_is_scipys_and_risk_is_not_density(rng):
    positions = rng.normal(size=(6000, 2)) @ [[1, 0.5], [0, 2]]
    expected = gaussian_kde(positions[:500].T)(positions[:40].T)
    density, _ = case_density(positions[:500], np.arange(500), positions[:40])
    np.testing.assert_allclose(density, expected / expected.max())
    cells = CellMap(positions, np.arange(6000)).phenotype(
        (rng.random(6000) < 0.3).astype(float), 400
    )
    assert cells.risk.between(0.2, 0.4).all()
    assert cells.density.min() < 0.2
    assert (
        CellMap(positions, np.arange(6000))
        .phenotype((np.arange(6000) < 10).astype(float), 400)
        .empty
    )


def test_a_bootstrap_samples_spearman_counts_each_pair_as_often_as_it_is_drawn(rng):
    points, draws = rng.integers(4, size=(40, 3)).astype(float), rng.integers(40, size=40)
    reference = Reference.of(points, 1000, rng)
    among = reference.spearman_among(reference.map_distances(points[:, :2]))
    of_two_people = pdist(draws[:, None]) > 0
    true, on_map = (pdist(own[draws])[of_two_people] for own in (points, points[:, :2]))
    assert among(draws) == pytest.approx(spearmanr(true, on_map).statistic)


def test_the_gradient_of_tsne_is_that_of_opentsne_without_its_approximation(rng):
    positions = rng.normal(0, 5, (200, 2))
    affinities = MultiscaleMixture(rng.normal(size=(200, 4)), 10, method="exact").P
    _, expected = kl_divergence_bh(positions, affinities, 1, {"theta": 0})
    assert exact_gradient(positions, affinities)[1] == pytest.approx(expected, abs=1e-7)
