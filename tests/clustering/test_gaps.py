import numpy as np
import pytest
from clouds import HARDER_SHAPES, SHAPES, cluster_free, planted
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from cohortatlas.clustering.gaps import GapTest, has_clusters, is_set_apart, resolution


def gap_test(matrix, rng):
    training, held_out = np.array_split(matrix, 2)
    return GapTest.prepare(training, held_out, resolution(training), rng), np.nan_to_num(training)


def k_means(training, k):
    return KMeans(k, n_init=2, random_state=0).fit_predict(training)


@pytest.mark.parametrize("shape", SHAPES + HARDER_SHAPES)
@pytest.mark.parametrize("width", [3, 15])
def test_cutting_one_large_cloud_finds_no_gap(shape, width):
    rng = np.random.default_rng(width)
    test, training = gap_test(cluster_free(shape, 6000, width, rng), rng)
    assert not any(has_clusters(test.p_values(k_means(training, k), k), 3) for k in (2, 3, 6))


def test_pairs_show_which_planted_cluster_was_cut_in_two():
    rng = np.random.default_rng(0)
    matrix, truth = planted([1, 1, 1], 3000, 5, rng)
    test, training = gap_test(matrix, rng)
    labels = truth[:1500].copy()
    assert has_clusters(test.p_values(labels, 3), searched=10_000)
    labels[(labels == 2) & (training[:, 0] > training[labels == 2, 0].mean())] = 3
    assert is_set_apart(test.pair_p_values(labels, 4).max(axis=1)).tolist() == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("has_subtype", [False, True])
def test_codes_need_to_occur_together_beyond_a_patients_number_of_codes(has_subtype):
    rng = np.random.default_rng(1)
    chances = 1 - np.exp(-rng.gamma(2, 0.5, (6000, 1)) / np.arange(2, 102))
    if has_subtype:
        chances[rng.random(6000) < 0.04, 40:45] = 0.7
    test, training = gap_test(1.0 * (rng.random(chances.shape) < chances), rng)
    suspected = (training[:, 40:45].sum(axis=1) >= 2).astype(int)
    assert has_clusters(test.p_values(suspected, 2), searched=10) == has_subtype
    assert has_subtype or not has_clusters(test.p_values(k_means(training, 8), 8), searched=1)


@pytest.mark.parametrize("seed", range(3))
def test_an_overlapping_third_cluster_fakes_no_gap_between_two_halves(seed):
    rng = np.random.default_rng(seed)
    is_narrow = rng.random(8000) < 0.6
    matrix = rng.normal(size=(8000, 12)) * np.where(is_narrow[:, None], 0.2, 1) * np.r_[3, [1] * 11]
    test, training = gap_test(matrix, rng)
    labels = np.where(is_narrow[:4000], 2, training[:, 0] > 0)
    assert not is_set_apart(test.pair_p_values(labels, 3)[0, 1])


def test_the_free_form_border_lies_between_each_clusters_nearest_other_patient():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(1500, 5)).astype(np.float32), rng.integers(2, size=900)
    rows = np.arange(0, 1500, 2)
    *_, (depths, _) = GapTest(points, 900, None)._borders(labels, 2).depths(np.arange(2), rows)
    distances = cdist(points[:900], points)
    np.fill_diagonal(distances, np.inf)
    first, second = (distances[labels == cluster].min(axis=0)[rows] for cluster in (0, 1))
    assert depths[:, 0, 1] == pytest.approx(second - first, abs=1e-4)
