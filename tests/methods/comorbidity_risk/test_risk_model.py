"""The whole method: its risks, its explanations, and awkward cohorts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import ValidationError
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support import ROOT, cohort_of, study_of

from cohortatlas.config.parse import parse_config
from cohortatlas.describe.findings import NOTE, Findings
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.report import figures, private_figures
from cohortatlas.methods.comorbidity_risk.report.names import OURS
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings
from cohortatlas.models import load_model, save_model, score_patients
from cohortatlas.simulate.population import UNRELATED
from cohortatlas.storage import load, save

SMALL = {"diseases": ["a", "b"], "outcomes": {"death": "died"}, "measures": {"x": [0]}, "folds": 5}


def patients(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(20, 70, n), "sex": rng.choice(["F", "M"], n)})
    table = table.assign(a=rng.integers(2, size=n), b=rng.integers(2, size=n), x=rng.normal(size=n))
    died = rng.random(n) < expit(2 * table["a"] * table["b"] + (table["x"] > 0) - 2)
    return table.assign(died=died.astype(int), months=np.where(died, 30, 60))


def test_risks_beat_logistic_regression_and_are_calibrated(region):
    death = region.exact.summary["outcomes"]["death"]
    assert death["auc"] > death["logistic_auc"]
    assert 0.9 < death["slope"] < 1.1
    test = region.study.part("test")
    risk, truth = region.model.predict(test)["risk_death"], test.numbers("true_risk")
    assert risk.mean() == pytest.approx(truth[risk.notna()].mean(), rel=0.03)
    assert region.exact.frames()["grid"].groupby("outcome")["chosen"].sum().eq(1).all()


def test_nhanes_against_scikit_learns_logistic_regression(analyse, data_folder):
    raw = yaml.safe_load(Path(ROOT, "config/examples/nhanes_mortality.yaml").read_text())
    config = parse_config(raw | {"data_folder": data_folder})
    settings = config.analyses["mortality"]
    result = analyse(
        study_of(read_cohort(config.cohorts["nhanes"])),
        **settings.model_dump(exclude={"method", "cohort"}),
    )
    table = result.study.cohort.table
    levels = {
        m: pd.cut(table[m], [-np.inf, *cuts, np.inf], right=False)
        for m, cuts in settings.measures.items()
    }
    inputs = table[[*settings.diseases, "sex"]].assign(age=table["age"] / 50, **levels)
    inputs = pd.get_dummies(inputs, dummy_na=True)
    died = (table["died"] == 1) & (table["followup_months"] <= 60)
    known = died | (table["followup_months"] >= 60)
    train, test = (known & (result.study.split == part) for part in (0, 2))
    stock = LogisticRegression(max_iter=500).fit(inputs[train], died[train])
    ours = result.model.predict(result.study.cohort)["risk_death"][test]
    stock_auc = roc_auc_score(died[test], stock.decision_function(inputs[test]))
    assert roc_auc_score(died[test], ours) > stock_auc - 0.01
    assert 0.8 < result.exact.summary["outcomes"]["death"]["slope"] < 1.2

    # Hardly anyone lacks `smoker`, so those few must not decide what leaving it blank means.
    blank, given = (
        explain(result.model, "F", 70, ["diabetes"], measures)["death"].risk.value
        for measures in ({}, {"smoker": 0})
    )
    assert blank == pytest.approx(given, rel=0.25)


def test_test_patients_have_no_say_in_the_model(analyse, tmp_path):
    table, saved = patients(6_000), []
    table.loc[::7, "months"] = 10
    outcomes = {"death": {"event": "died", "time": "months", "horizon": 60}}
    scrambled, test = table.copy(), study_of(cohort_of(table)).rows("test")
    scrambled.iloc[test] = patients(6_000, seed=9).assign(sex="X").iloc[test]
    for number, rows in enumerate((table, scrambled)):
        result = analyse(study_of(cohort_of(rows)), False, **SMALL | {"outcomes": outcomes})
        assert len(result.model.outcomes["death"].groups) > 3
        save_model(result.model, result.study.part("train"), folder := tmp_path / str(number))
        saved.append({f.name: f.read_bytes() for f in folder.iterdir() if f.name != "model.json"})
    assert saved[0] == saved[1]


def test_a_saved_model_answers_alike_alone_and_in_any_batch(region, tmp_path):
    save_model(region.model, region.study.cohort, tmp_path)
    model, cohort = load_model(tmp_path), region.study.cohort.take(np.arange(3_000))
    everyone = region.model.predict(cohort)
    for rows in (np.arange(3_000)[::-3], *np.arange(20)[:, None]):
        expected = everyone.iloc[rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.predict(cohort.take(rows)), expected)


def test_the_columns_that_a_model_says_it_needs_are_enough(region):
    needs, cohort = region.model.needs(), region.study.cohort.take(np.arange(200))
    bare = cohort_of(cohort.table[["age", "sex", *needs.required]])
    pd.testing.assert_frame_equal(region.model.predict(bare), region.model.predict(cohort))
    for name in ("stroke", "sbp"):
        assert name in needs.required
    assert "died" not in needs.required + needs.optional


def test_everyone_of_age_gets_a_risk(analyse):
    model = analyse(study_of(cohort_of(patients(4_000))), False, **SMALL).model
    new = {
        "age": [50, 50, 50, 50, 50, 115, 24, None],
        "sex": ["f", "M", None, "other", "F", "F", "F", "F"],
        "a": [1, 1, 1, 1, None, 0, 1, 1],
    }
    answers = model.predict(cohort_of(pd.DataFrame(new).assign(b=1, x=None)))
    assert answers["risk_death"].between(0, 1).tolist() == [True] * 6 + [False] * 2
    assert answers["excluded"].dropna().tolist() == ["younger than 25", "age unknown"]
    assert answers["warning"].notna().tolist() == [False, False, *[True] * 4, False, False]
    assert answers["warning"][5] == "far outside the training range"


def test_an_explanation_matches_the_pipeline_and_the_planted_effects(region):
    measures = {"smoker": 1, "sbp": 120, "creatinine": 2.0, "hba1c": None}
    diseases = ["diabetes", "copd", UNRELATED]
    death = explain(region.model, "m", 78, diseases, measures)["death"]
    row = dict.fromkeys(region.model.coding.diseases, 0) | dict.fromkeys(diseases, 1) | measures
    cohort = cohort_of(pd.DataFrame([row | {"age": 78, "sex": "M"}]))
    assert death.risk.value == pytest.approx(region.model.predict(cohort)["risk_death"][0])
    assert death.risk.low < death.risk.value < death.risk.high
    assert death.contributions[-1].name == UNRELATED
    assert {c.name for c in death.further_diseases[:2]} == {"heart_failure", "kidney_disease"}
    assert {c.name for c in death.lower_levels} >= {"smoker", "creatinine"}
    assert "association" in death.lower_levels[0].sentence
    assert {("diabetes",), ("copd",)} <= {tuple(group.diseases) for group in death.groups}
    steps = {(step.rule, step.imputed) for group in death.groups for step in group.path[1:]}
    assert {("smoker ≥ 1", False), ("creatinine ≥ 1.51", False)} <= steps
    assert all(imputed == rule.startswith("hba1c") for rule, imputed in steps)


@pytest.mark.parametrize(
    ("patient", "message"),
    [(("F", 20), "25 and over"), (("F", 50, ["diabetis"]), "Did you mean"), (("Q", 50), "no sex")],
)
def test_an_explanation_refuses_what_the_model_does_not_know(region, patient, message):
    with pytest.raises(InputError, match=message):
        explain(region.model, *patient)


def test_every_figure_of_the_paper_is_drawn(region):
    one = replace(region.findings, summary={"outcomes": ["death"]})
    drawn = {figure.paper for figure in figures.draw(disclose(one, Policy()))}
    assert drawn >= {f"Figure {number}" for number in range(1, 7)}


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (patients(100), {}),
        (patients(3_000), {"measures": {}}),
        (patients(3_000).assign(x=None, b=0, sex="$F$"), {}),
        (patients(400).assign(sex=None), {}),
        (patients(2_000).replace({"F": 1, "M": 2}), {"diseases": "a"}),
        (patients(2_000).eval("died = died * (age > 54) * (sex == 'F')"), {}),
    ],
)
def test_thin_cohorts_give_a_report(analyse, tmp_path, table, settings):
    result = analyse(study_of(cohort_of(table)), **SMALL | settings)
    save_model(result.model, result.study.cohort, tmp_path)
    scored = score_patients(model := load_model(tmp_path), result.study)
    assert (scored["risk_death"].notna() == (table["age"] >= 25)).all()
    assert ((scored["split"] == "unused") == (table["age"] < 25)).all()
    assert "nan" not in " ".join([result.exact.answer, *result.exact.trust]).split()
    assert 0 < explain(model, None, 50, ["a"])["death"].risk.value < 1
    save(disclose(result.findings, Policy()), tmp_path / "findings")
    list(figures.draw(load(Findings, tmp_path / "findings")))
    list(private_figures.draw(result.exact, result.study, model, scored))


@pytest.mark.parametrize(
    ("table", "horizon", "message"),
    [
        (patients(30), 60, "at least 10 training patients"),
        (patients(500), 1_825, "`horizon` lies within follow-up"),
        (patients(500).assign(months=-1), 60, "negative follow-up"),
        (patients(500).assign(sex=range(500)), 60, "cannot be the sex"),
    ],
)
def test_unusable_cohorts_are_refused(analyse, table, horizon, message):
    outcomes = {"death": {"event": "died", "time": "months", "horizon": horizon}}
    with pytest.raises(InputError, match=message):
        analyse(study_of(cohort_of(table)), **SMALL | {"outcomes": outcomes})


def test_a_flag_made_from_the_outcome_is_refused(analyse):
    cohort = cohort_of(patients(500), flags={"frail": {"where": "died == 1 or a == 1"}})
    with pytest.raises(InputError, match="derived from 'died'"):
        analyse(study_of(cohort), **SMALL | {"diseases": ["frail"]})


@pytest.mark.parametrize(
    "mistake",
    [
        {"diseases": ["a", "A"]},
        {"diseases": ["died"]},
        {"diseases": ["a+b"]},
        {"measures": {"x": [2, 1]}},
        {"measures": {f"x{number}": [0] for number in range(21)}},
        {"outcomes": {"death": {"event": "died", "horizon": 60}}},
    ],
)
def test_mistaken_settings_are_refused(mistake):
    with pytest.raises(ValidationError):
        GroupSettings(**{"diseases": ["a"], "outcomes": {"death": "died"}} | mistake)


def test_measurements_are_the_latest_in_the_window_and_never_later():
    table = pd.DataFrame({"id": [1, 2, 3], "start": [100, 100, 100]})
    rows = [
        (1, 80, 1, 0),
        (1, 95, 2, 0),
        (1, 99, None, 0),
        (1, 101, 3, 1),
        (2, 60, 4, 1),
        (3, 100, 5, 0),
    ]
    cohort = cohort_of(table, measurements=pd.DataFrame(rows, columns=["id", "time", "x", "a"]))
    for index_time in (100, "start"):
        coding = PredictorCoding(["a"], {"x": [3]}, [], [25], index_time, window=30)
        np.testing.assert_array_equal(coding.measure(cohort, "x"), [2, np.nan, 5])
        assert coding.disease(cohort, "a").tolist() == [0, 1, 0]


def test_a_subgroup_with_too_little_of_a_decision_curve_is_named_and_not_drawn():
    benefits = {"55-69": [0.05, 0.03, 0.01], "40-54": [np.nan, 0.01, np.nan], "25-39": [0, 0, 0]}
    curves = pd.DataFrame(benefits).assign(threshold=[0.01, 0.02, 0.03])
    curves = curves.melt("threshold", var_name="subgroup", value_name="net_benefit")
    events = {"subgroup": list(benefits), "events": pd.array([40, 15, None], "Int64")}
    performance = pd.DataFrame(events | {"events" + NOTE: [None, None, "≤10"]})
    keys = {"by": "age", "model": OURS}
    [figure] = figures._decisions("death", curves.assign(**keys), performance.assign(**keys))
    assert [ax.get_title() for ax in figure.canvas.axes] == ["Age 55-69"]
    assert figure.caption.endswith("Age 40-54 (15 events); Age 25-39 (≤10 events).")
