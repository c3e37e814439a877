"""Encoders that see labels, and the risk that a patient is shown."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from latent_fits import blobs, fit
from scipy.special import expit
from support import cohort_of, study_of

from cohortatlas.disclosure.findings import complete
from cohortatlas.methods.latent_map.fit.risk_models import Labelled, choose_risk_model
from cohortatlas.methods.latent_map.imputation import Imputer
from cohortatlas.methods.latent_map.risk import INTERACTIONS, LOGISTIC, ON_THE_MAP


@cache
def interaction():
    table = blobs(2500, 4)
    truth = expit(2 * table["v0"] * table["v1"] - 1)
    table["ill"] = np.random.default_rng(1).random(len(table)) < truth
    study = study_of(cohort_of(table))
    return fit(study, features=["v*"], phenotypes="ill", label_weights=[0, 0.5], steps=300), truth


def test_where_risk_is_not_linear_the_map_beats_logistic_regression_and_pca():
    found = complete(interaction()[0]["findings"])
    assert found.summary["auc"] > found.summary["logistic_auc"] + 0.1
    assert found.summary["spearman"] > found.summary["pca_spearman"]
    assert "has seen training patients' labels" in found.trust[0]


def test_the_risk_map_of_a_phenotype_that_the_map_has_seen_leaves_out_training_patients():
    made, _ = interaction()
    known = made["findings"].frames()["risk_maps"]
    held_out = made["study"].split > 0
    places = made["model"].predict(made["study"].cohort)[["x", "y"]].to_numpy()[held_out]
    ill, cell = made["study"].cohort.flag("ill")[held_out], known.iloc[len(known) // 2]
    nearest = np.hypot(*(places - [cell["x"], cell["y"]]).T).argsort()[: cell["_n"]]
    assert cell["_cases"] == ill[nearest].sum()


def test_the_shown_risk_is_near_the_truth_and_its_interval_covers_it():
    made, truth = interaction()
    answers = made["model"].predict(made["study"].cohort)
    assert made["model"].risk_models["ill"].name == INTERACTIONS
    assert (answers["risk_ill"] - truth).abs().mean() < 0.05
    assert truth.between(answers["risk_ill_low"], answers["risk_ill_high"]).mean() > 0.85


def test_the_interval_of_a_patient_who_lacks_a_feature_covers_the_risk_at_its_true_value():
    table, rng = blobs(2500, 4), np.random.default_rng(2)
    table["v1"] += table["v0"]
    truth = expit(table["v0"] + table["v1"] / 2 - table["v2"] - 1)
    table = table.mask(rng.random(table.shape) < 0.1).assign(ill=rng.random(len(table)) < truth)
    made = fit(study_of(cohort_of(table)), "model", features=["v*"], phenotypes="ill")
    answers = made["model"].predict(made["study"].cohort)
    is_covered = truth.between(answers["risk_ill_low"], answers["risk_ill_high"])
    assert 0.9 < is_covered[table[["v0", "v1", "v2"]].isna().any(axis=1)].mean() < 0.99


@pytest.mark.parametrize("count", [1, 2, 5, 31])
def test_the_variance_from_missing_features_is_the_conditional_gaussians(count):
    rng = np.random.default_rng(count)
    covariance, slopes = np.cov(rng.normal(size=(40, 90))), rng.normal(size=40)
    missing = rng.permutation(40) < count
    across = covariance[missing][:, ~missing]
    explained = across @ np.linalg.solve(covariance[~missing][:, ~missing], across.T)
    expected = slopes[missing] @ (covariance[missing][:, missing] - explained) @ slopes[missing]
    imputer, rows = Imputer(np.zeros(40), np.linalg.inv(covariance)), rng.normal(size=(2, 40))
    found = imputer.variance_of(lambda x: x @ slopes, rows, np.array([missing, missing & False]))
    np.testing.assert_allclose(found, [expected, 0])


def linear(rows, seed, repeats=1):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 3))
    status = 1.0 * (rng.random(rows) < expit(points[:, 0] - 1))
    return Labelled(*(part.repeat(repeats, axis=0) for part in (points, status, np.arange(rows))))


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_regressions_interval_is_statsmodels_and_repeated_visits_do_not_narrow_it(repeats):
    once, validation = linear(1500, 0), linear(20, 1)
    chosen = choose_risk_model(linear(1500, 0, repeats), validation, np.full(20, 0.3))
    stock = sm.GLM(once.status, sm.add_constant(once.points), sm.families.Binomial()).fit()
    expected = stock.get_prediction(sm.add_constant(validation.points)).summary_frame()
    assert chosen.name == LOGISTIC
    np.testing.assert_allclose(
        chosen.regression.with_interval(validation.points, chosen.design_effect).T,
        expected[["mean", "mean_ci_lower", "mean_ci_upper"]],
        atol=0.004,
    )


def test_neighbours_give_the_risk_only_if_they_do_better_on_validation_patients():
    training, validation = linear(500, 0), linear(300, 1)
    right = 0.1 + 0.8 * validation.status
    assert choose_risk_model(training, validation, right).name == ON_THE_MAP
    assert choose_risk_model(training, validation, 1 - right).name != ON_THE_MAP
