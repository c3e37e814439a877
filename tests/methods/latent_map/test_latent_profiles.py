"""From a cohort to the rows that the networks learn from."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from latent_fits import QUICK, blobs, fit, settings_of
from pydantic import ValidationError
from scipy.stats import skew
from sklearn.linear_model import LinearRegression
from support import ROOT, cohort_of, study_of

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import parse_config
from cohortatlas.disclosure.findings import complete
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.latent_map.features import worst_status
from cohortatlas.methods.latent_map.fit.phenotypes import patient_status, status_by_time
from cohortatlas.methods.latent_map.fit.profiles import fit_scaling, reduce_profiles
from cohortatlas.methods.latent_map.imputation import Imputer
from cohortatlas.methods.latent_map.timeline import complete_profiles
from cohortatlas.models import score_patients
from cohortatlas.pipeline.runner import run_steps


def test_each_feature_has_its_own_rule_and_days_keep_their_own_status():
    days = {
        "id": [1, 1, 1, 1, 2],
        "time": [1, 2, 2, 3, 1],
        "height": [120, None, None, None, 90],
        "plt": [200, 80, 60, None, 300],
        "shock": [0, 0, 1, 0, None],
    }
    flags = {"severe": {"where": "shock or plt < 10"}}
    cohort = cohort_of(measurements=pd.DataFrame(days), flags=flags)
    rules = {"height": "first", "plt": "min"}
    assert worst_status(cohort, rules).tolist() == [[120, 60], [90, 300]]
    profiles = complete_profiles(cohort, rules).reset_index().to_numpy().tolist()
    assert profiles == [[0, 1, 120, 200], [0, 2, 120, 60], [1, 1, 90, 300]]
    status = status_by_time(cohort, settings_of(phenotypes="severe"), cohort.measurements.index)[
        "severe"
    ]
    np.testing.assert_array_equal(status, [0, 1, np.nan, np.nan])


def test_none_of_the_others_keeps_unknown_unknown():
    cohort = cohort_of(
        pd.DataFrame({"id": range(4), "a": [1, 0, 0, None], "b": [None, 0, None, 1]})
    )
    settings = settings_of(categories={"C": "none of the others", "A": "a", "B": "b"})
    np.testing.assert_array_equal(patient_status(cohort, settings)["C"], [0, 1, np.nan, 0])


def test_exclusions_have_reasons_and_flat_or_empty_columns_are_dropped():
    table = blobs(300).assign(flat=1, empty=np.nan, sign=np.arange(300) % 20 == 5)
    table.loc[0, "v0"], table.loc[1, "v1"] = 99, np.nan
    study = study_of(cohort_of(table))
    model = fit(study, "model", features=list(table), fence=3, impute=False)["model"]
    patients = score_patients(model, study)
    assert model.space.features == ["v0", "v1", "v2", "sign"]
    assert patients["excluded"].dropna().tolist() == ["outlying v0", "no value of v1"]
    assert patients.index[patients["split"] == "unused"].tolist() == [0, 1]
    assert patients["x"][:2].isna().tolist() == [False, True]
    assert patients["warning"][0] == "far outside the training range"
    for fence, kept in ((None, 299), ({"v1": 3}, 299), ({"v0": 3}, 298)):
        settings = settings_of(features=["v*"], fence=fence, impute=False)
        assert len(reduce_profiles(study, settings).rows) == kept


def test_the_sickest_patients_are_on_the_map_and_a_fence_that_drops_them_is_remarked_on():
    rng = np.random.default_rng(1)
    shock = rng.random(1500) < 0.08
    table = blobs(1500).assign(lactate=rng.lognormal(0.2 + 1.8 * shock, 0.35), shock=shock)
    table.loc[::7, "v1"] = np.nan
    study, named = (
        study_of(cohort_of(table)),
        {"features": ["v*", "lactate"], "phenotypes": "shock"},
    )
    made = fit(study, **named)
    answers = made["model"].predict(study.cohort)
    assert answers["excluded"].isna().all()
    assert answers[["x", "risk_shock"]].notna().all(axis=None)
    assert answers["imputed"].dropna().to_dict() == dict.fromkeys(range(0, 1500, 7), "v1")
    assert made["model"].space.logged.tolist() == [False, False, False, True]
    assert complete(made["findings"]).summary["auc"] > 0.95
    fenced = complete(fit(study, fence=3, log=[], **named)["findings"])
    assert any(remark.startswith("Of the patients with shock") for remark in fenced.trust)


def test_a_wild_value_has_a_bounded_pull_and_keeps_its_order():
    table = blobs(500).assign(rare=np.where(np.arange(500) % 10, 0, np.arange(500)))
    table.loc[0, ["v0", "rare"]] = 1e6
    space = fit_scaling(cohort_of(table), settings_of(features=list(table), log=[]))
    assert space.span[0] < 10
    assert space.span[3] < 2_000
    points = space.points(np.outer([8, 20, 1e9], [1, 0, 0, 0]))[:, 0]
    assert 1 < points[0] < points[1] < points[2] <= 1.5


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_a_log_normal_feature_becomes_symmetric_in_any_unit(scale):
    table = blobs(2000, 2).assign(v1=lambda rows: scale * np.exp(rows["v1"]))
    space = fit_scaling(cohort_of(table), settings_of(features=["v*"]))
    assert abs(skew(space.points(table.to_numpy())[:, 1])) < 0.2


def test_missing_values_are_filled_in_as_a_regression_on_the_others_would():
    rng = np.random.default_rng(0)
    points = 0.5 + 0.05 * (rng.normal(size=(4000, 4)) + rng.normal(size=(4000, 1)))
    imputer = Imputer.fit(np.where(rng.random(points.shape) < 0.2, np.nan, points))
    new = np.column_stack([points[:50, :2], np.full((50, 2), np.nan)])
    expected = LinearRegression().fit(points[:, :2], points[:, 2:]).predict(new[:, :2])
    np.testing.assert_allclose(imputer.fill(new)[:, 2:], expected, atol=0.008)
    assert np.isnan(imputer.fill(np.full((1, 4), np.nan))).all()


def test_default_features_are_well_filled_numbers_that_give_no_phenotype_away():
    table = blobs(300, 7).assign(id=range(300), site=["a", "b"] * 150, sign=[0, 0, 1] * 100)
    table.loc[:200, "v2"] = table.loc[:5, "v0"] = np.nan
    flags = {"high": {"where": "v3 > 1"}, "ill": {"where": "high or sign"}}
    cohort = cohort_of(table, flags=flags)
    labels = {"phenotypes": "ill", "categories": {"low": "v4 < 0"}}
    settings = settings_of(features=None, variables="v5", exclude="v6", **labels)
    assert reduce_profiles(study_of(cohort), settings).space.rules == {"v0": "mean", "v1": "mean"}
    assert list(settings.unlabelled(cohort.spec).flags) == ["high", "ill"]


def test_a_daily_sign_counts_if_it_was_ever_present():
    days = blobs(600).assign(id=np.arange(600) // 3, time=np.arange(600) % 3)
    days = days.assign(rash=days.index % 6 == 0, cough=days.index % 12 == 0)
    settings = settings_of(features=None, variables="cough", fence=None, epochs=1)
    found = run_steps(study_of(cohort_of(measurements=days)), settings)["findings"]
    counts = found.frames()["characteristics"].set_index("feature")["count"]
    assert counts.dropna().to_dict() == {"rash": 100, "cough": 50}


def test_a_sign_is_never_fenced_even_if_a_quartile_falls_between_no_and_yes():
    training = cohort_of(blobs(40).assign(sign=np.arange(40) < 10))
    space = fit_scaling(training, settings_of(features=["v0", "sign"], fence={"sign": 1.5}))
    assert space.features == ["v0", "sign"]
    assert space.exclusions(worst_status(training, space.rules)).isna().all()


def test_a_sorted_file_does_not_decide_among_identical_patients():
    table = blobs(2400, 2).gt(0).assign(ill=np.arange(2400) < 1200)
    fitted = fit(study_of(cohort_of(table)), features=["v*"], phenotypes="ill")
    model = fitted["model"]
    for place in np.unique(model.positions, axis=0):
        assert 0.25 < model.similar(place)["ill"].mean() < 0.75
    risks = fitted["findings"].frames()["risk_maps"].query("name == 'ill'")["risk"]
    assert len(risks) == 4
    np.testing.assert_allclose(
        risks.sort_values(), sorted(table.groupby(["v0", "v1"])["ill"].mean()), atol=0.006
    )


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        (30, {}, "5 validation patients"),
        (100, {"features": ["v0"]}, "two features"),
        (100, {"features": ["v0", "v1"], "log": "v2"}, "not a feature"),
        (100, {"layers": None, "choose": {"layers": [9]}}, "one of the grid's values"),
        (100, {"show_patients": ["x"]}, "Entry 1 of `show_patients`"),
    ],
)
def test_refusals_name_the_cause(rows, changes, message):
    with pytest.raises(InputError, match=message):
        fit(study_of(cohort_of(blobs(rows))), **{"features": ["v*"]} | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"focus": "other"},
        {"phenotypes": "a", "categories": {"A": "b"}},
        {"categories": {"C": "none of the others"}},
        {"categories": {"A": "a +"}},
        {"choose": {"epochs": 7}},
        {"phenotypes": ["sodium", "sodium_low"]},
        {"onset": {"shock": "day"}},
    ],
)
def test_mistaken_settings_are_refused(changes):
    with pytest.raises(ValidationError):
        settings_of(**changes)


def test_identical_held_out_patients_are_refused_before_training():
    table = blobs(100)
    table.iloc[study_of(cohort_of(table)).rows("validation")] = 0
    with pytest.raises(InputError, match="not all alike"):
        reduce_profiles(study_of(cohort_of(table)), settings_of(features=["v*"]))


def test_training_depends_only_on_the_flags_that_it_reads():
    flags = {"old": {"where": "age > 9"}, "kept": {"where": "old"}, "severe": {"where": "shock"}}
    spec = CohortSpec(simulate={"kind": "febrile"}, flags=flags)
    assert list(settings_of(where="kept", phenotypes="severe").unlabelled(spec).flags) == [
        "old",
        "kept",
    ]
    assert list(settings_of(features=["age", "sev*"]).unlabelled(spec).flags) == ["severe"]


def test_trajectories_of_real_patients(data_folder):
    raw = yaml.safe_load((ROOT / "config/examples/dengue_vuong2024.yaml").read_text())
    raw["analyses"]["course"] |= QUICK | {"baselines": []}
    config = parse_config(raw | {"data_folder": data_folder})
    cohort = read_cohort(config.cohorts["dengue"]).take(np.arange(200))
    made = run_steps(study_of(cohort), config.analyses["course"])
    assert made["findings"].private["trajectories"]["status"].isna().all()
    # Day 5 has no platelet count, and day 14 no viraemia.
    points = made["model"].trajectories(cohort).query("id == '02-0001'").set_index("time")
    assert points.index.tolist() == [2, 3, 4, 5, 6, 7, 14]
    assert points["carried"].dropna().to_dict() == {5: "PLT"}
    assert points["imputed"].dropna().to_dict() == {14: "vir"}


def test_a_small_group_beyond_the_limit_is_not_outside_the_training_range():
    table = blobs(300)
    table.loc[:14, "v0"] -= 200
    study = study_of(cohort_of(table))
    space = reduce_profiles(study, settings_of(features=["v*"])).space
    values = space.values(study.part("train"))
    assert not space.is_far_outside(values).any()
    assert space.is_far_outside(values - [1000, 0, 0]).all()
    # A model that was saved without its whole range answers as it did.
    assert replace(space, ends=None).is_far_outside(values).sum() == (values[:, 0] < -100).sum() > 0
