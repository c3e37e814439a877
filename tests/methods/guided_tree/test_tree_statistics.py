import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cohortatlas.methods.guided_tree.fit import projection
from cohortatlas.methods.guided_tree.fit.splits import best_cut, candidate_cuts, divide
from cohortatlas.methods.guided_tree.report.metrics import (
    balanced_accuracy,
    balanced_draws,
    balanced_interval,
    f1_scores,
)
from cohortatlas.methods.guided_tree.training import AxisValues
from cohortatlas.stats.counting import cross_count


def blobs(n_classes, n=600):
    rng = np.random.default_rng(n_classes)
    classes = np.arange(n) % n_classes
    points = rng.normal(size=(n, 5)) + rng.normal(size=(n_classes, 5))[classes]
    return points @ rng.normal(size=(5, 5)), classes


def cosine(a, b):
    return abs(a @ b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_axes_are_scikit_learns_scalings(n_classes, monkeypatch):
    monkeypatch.setattr(projection, "SHRINKAGE", 0)
    points, classes = blobs(n_classes)
    ours = projection.project(AxisValues(points.T), np.arange(600), classes, np.ones(n_classes))
    lda = LinearDiscriminantAnalysis(solver="eigen").fit(stats.zscore(points), classes)
    for axis in range(min(2, n_classes - 1)):
        assert cosine(ours.vectors[:, axis], lda.scalings_[:, axis]) == pytest.approx(1)
        assert ours.separation[axis] == pytest.approx(lda.explained_variance_ratio_[axis])


def test_two_classes_get_the_principal_component_orthogonal_to_the_discriminant():
    points, classes = blobs(2)
    first, second = projection.project(
        AxisValues(points.T), np.arange(600), classes, np.ones(2)
    ).vectors.T
    rest = stats.zscore(points) - np.outer(stats.zscore(points) @ first, first)
    assert cosine(second, np.linalg.svd(rest, full_matrices=False)[2][0]) == pytest.approx(1)


def test_a_weight_counts_as_repeated_patients():
    points, classes = blobs(3)
    rows = np.arange(600)
    weighted = projection.project(AxisValues(points.T), rows, classes, np.array([1.0, 3, 1]))
    repeated = projection.project(
        AxisValues(points.T), rows.repeat(1 + 2 * (classes == 1)), classes, np.ones(3)
    )
    assert weighted.vectors == pytest.approx(repeated.vectors)


@pytest.mark.parametrize("visits", [1, 4])
def test_flags_are_projected_as_the_same_features_would_be_if_coded_one_and_two(visits):
    points, classes = blobs(3)
    points[:, [0, 2, 3]] = points[:, [0, 2, 3]] > np.quantile(points[:, [0, 2, 3]], 0.7, axis=0)
    points[:, 3], points[::5, 1] = np.arange(600) < 24, np.nan
    people = np.arange(600) // visits if visits > 1 else None
    flags, numbers = (
        projection.project(AxisValues(x.T), np.arange(600), classes, np.array([1.0, 3, 2]), people)
        for x in (points, points + 1)
    )
    assert flags.used.tolist() == numbers.used.tolist()
    assert (3 in flags.used) == (visits == 1)
    assert flags.points(points.T) == pytest.approx(numbers.points(points.T + 1))


def test_constant_and_unknown_features_get_no_axis():
    points, classes = blobs(3)
    points[:, 0], points[:, 1], points[::3, 2] = 7, np.nan, np.nan
    found = projection.project(AxisValues(points.T), np.arange(600), classes, np.ones(3))
    assert found.used.tolist() == [2, 3, 4]
    assert np.isfinite(found.points(points.T)).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_has_the_highest_gain_ratio_of_those_with_average_gain(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=200)
    values = np.round(rng.normal(classes, 2))
    sides = [values >= cut for cut in np.unique(values)]
    sides = [side for side in sides if 11 <= side.sum() <= 189]
    gains = np.array([metrics.mutual_info_score(classes, side) for side in sides])
    ratios = gains / [stats.entropy(np.bincount(side)) for side in sides]
    expected = sides[np.argmax(ratios * (gains >= gains.mean()))]
    assert ((values >= best_cut(values, classes, np.ones(3), 11)) == expected).all()


def test_missing_values_join_the_side_they_resemble_and_the_g_test_is_scipys():
    values = np.array([0] * 30 + [1] * 10 + [np.nan] * 5)
    classes = np.array([0] * 25 + [1] * 20)
    division = divide(values, classes, np.ones(2), 1)
    assert (division.no.tolist(), division.yes.tolist()) == ([25, 5], [0, 15])
    expected = stats.chi2_contingency([[25, 5], [0, 15]], False, "log-likelihood").pvalue
    assert division.p_value() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_cuts_leave_enough_different_people_on_each_side(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(40, size=300)
    values = np.round(people + rng.normal(0, 2, 300))
    cuts, *_ = candidate_cuts(values, people % 2, 2, 11, people)
    fewer = [min(len(set(people[values >= v])), len(set(people[values < v]))) for v in values]
    assert cuts.tolist() == sorted(set(values[np.array(fewer) >= 11]))


def test_screening_gain_is_mutual_information(fit, chronic):
    training = fit(chronic.study.cohort, balance="undersample", detours=0).training
    assert len(set(np.bincount(training.classes))) == 1
    assert len(training.axes) == 50
    for code in ("icd9cm:250", "atc:C09AA"):
        nats = metrics.mutual_info_score(training.classes, training.values(code) == 1)
        assert training.features.at[code, "gain"] == pytest.approx(nats / np.log(2))


def test_scores_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).choice(3, (2, 400), p=[0.6, 0.3, 0.1])
    confusion = cross_count(truth, predicted, 3, 3)
    expected = metrics.balanced_accuracy_score(truth, predicted)
    assert balanced_accuracy(truth, predicted) == pytest.approx(expected)
    assert f1_scores(confusion) == pytest.approx(metrics.f1_score(truth, predicted, average=None))
    draws = balanced_draws(truth, predicted, 3, 50, np.random.default_rng(0))
    assert (draws.sum(axis=2) == np.bincount(truth).min()).all()


def test_the_interval_covers_the_true_balanced_accuracy():
    rng = np.random.default_rng(0)
    sizes, recalls = np.array([500, 25]), np.array([0.95, 0.65])
    covered = []
    for right in rng.binomial(sizes, recalls, (1000, 2)):
        wrong = sizes - right
        low, high = balanced_interval(
            np.array([[right[0], wrong[0]], [wrong[1], right[1]]]), np.ones((2, 2))
        )
        covered.append(low <= recalls.mean() <= high)
    assert 0.93 < np.mean(covered) < 0.98
