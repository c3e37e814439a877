"""Real classes behind something likelier: a heap of zeros, or severity within each class."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import adjusted_rand_score
from stable_fits import fit, study_from, table_of
from support import cohort_of, study_of


def labs_and_flags(shares, n, distance, severity, rng):
    """Six labs tell the classes apart. They and four flags also follow one severity."""
    truth, grade = rng.choice(len(shares), n, p=shares), rng.normal(size=(n, 1))
    centres = distance / np.sqrt(2) * np.eye(6)[: len(shares)]
    labs = centres[truth] + rng.normal(size=(n, 6)) + severity * grade
    return np.c_[labs, grade + 0.6 * rng.normal(size=(n, 4)) > 0.3], truth


@pytest.mark.parametrize(("blank", "said"), [(0, "other values"), (1, "share one value")])
def test_a_value_that_stands_for_missing_does_not_hide_classes(blank, said):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=800)
    labs = 30 + 3 * (rng.normal(size=(800, 7)) + 0.7 * rng.normal(size=(800, 1)))
    labs[:, 2:6] += 8 * truth[:, None] * [1, -1, 1, -1]
    labs[rng.random(800) < 0.3, :2] = blank
    _, found = fit(study_from(labs, kind=truth), truth="kind", folds=5)
    assert found.summary["n_clusters"] == 2
    assert found.summary["ari_to_truth"] > 0.9
    assert any(f"{said}: x0, x1" in line for line in found.trust)


@pytest.mark.parametrize("seed", [0, 1])
def test_classes_are_not_sliced_by_a_severity_that_flags_follow(seed):
    matrix, truth = labs_and_flags([0.6, 0.4], 2500, 8, 1, np.random.default_rng(seed))
    _, found = fit(study_from(matrix, kind=truth), truth="kind")
    assert found.summary["n_clusters"] == 2
    assert found.summary["ari_to_truth"] > 0.95


@pytest.mark.parametrize("seed", [0, 1])
def test_a_small_class_is_set_apart_before_a_large_one_is_sliced(seed):
    matrix, truth = labs_and_flags([0.65, 0.3, 0.05], 2500, 6, 0.5, np.random.default_rng(seed))
    _, found = fit(study_from(matrix, kind=truth), truth="kind")
    assert found.summary["n_clusters"] == 3
    assert found.summary["ari_to_truth"] > 0.9


def test_one_fold_that_misses_a_class_does_not_decide_their_number():
    wine = load_wine()
    cohort = cohort_of(table_of(wine.data))
    model, _ = fit(study_of(cohort, seed=3), folds=5)
    assert adjusted_rand_score(wine.target, model.predict(cohort)["division"]) > 0.85


def test_stretched_classes_that_point_different_ways_are_found_whole():
    rng = np.random.default_rng(0)
    truth, factors = rng.integers(3, size=1200), rng.normal(size=(1200, 2))
    own = np.einsum("nf,nfd->nd", factors, rng.normal(0, 1.5, (3, 2, 10))[truth])
    matrix = 5 * np.eye(10)[truth] + own + rng.normal(size=(1200, 10))
    _, found = fit(study_from(matrix, kind=truth), truth="kind")
    assert found.summary["covariance"] == "varying covariances"
    assert found.summary["n_clusters"] == 3
    assert found.summary["ari_to_truth"] > 0.9


def test_measures_that_nearly_repeat_each_other_do_not_hide_classes():
    tumours = load_breast_cancer()
    cohort = cohort_of(table_of(tumours.data))
    model, _ = fit(study_of(cohort), folds=5)
    assert adjusted_rand_score(tumours.target, model.predict(cohort)["division"]) > 0.65
