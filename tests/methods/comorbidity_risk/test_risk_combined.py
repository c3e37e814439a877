"""The combined risk and the effects, where death competes and follow-up is uneven."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import CubicSpline
from scipy.special import expit
from support import ROOT, cohort_of, study_of

from cohortatlas.api import fit
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.models import load_model
from cohortatlas.stats import logistic

DISEASES = ["grave", "lethal", "idle", "also"]
HORIZONS = {"early": 2, "late": 5}


def incidence(table, years):
    both = table["hazard"] + table["mortality"]
    return table["hazard"] / both * -np.expm1(-both * years)


@pytest.fixture(scope="module")
def table():
    """`grave` and `also` raise the event's hazard, `lethal` only death's, and `idle` neither.
    Those with `lethal` are followed for longer, and those with `grave` for less."""
    rng, n = np.random.default_rng(0), 24_000
    table = pd.DataFrame(rng.random((n, 4)) < 0.3, columns=DISEASES).astype(int)
    table = table.assign(age=rng.integers(30, 90, n), sex=rng.choice(["F", "M"], n))
    table = table.assign(noise=rng.normal(125, 15, n), marker=rng.lognormal(0, 0.5, n))
    old, male = (table["age"] - 60) / 20, table["sex"] == "M"
    log_ratio = 0.5 * old + 0.3 * male + 0.7 * table["grave"] + 0.5 * table["also"]
    table["hazard"] = 0.025 * np.exp(log_ratio) * table["marker"] ** 0.6
    table["mortality"] = 0.05 * np.exp(0.8 * old + 1.2 * table["lethal"])
    leaving = 0.12 * 2.0 ** table["grave"] / 4.0 ** table["lethal"]
    times = rng.exponential(1 / np.array([table["hazard"], table["mortality"], leaving]))
    first = times.argmin(axis=0)
    return table.assign(ill=(first == 0) * 1, died=(first == 1) * 1, years=times.min(axis=0))


@pytest.fixture(scope="module")
def result(analyse, mortal, table):
    return analyse(
        study_of(mortal(table)),
        diseases=DISEASES,
        outcomes={n: {"event": "ill", "time": "years", "horizon": h} for n, h in HORIZONS.items()},
        measures={"noise": [100, 140], "marker": [1.5]},
        age_bands=[30, 55, 70],
        folds=2,
        compared_groups=0,
    )


def test_risks_are_cumulative_incidences_and_never_cross(result, table):
    risks = result.model.predict(result.study.cohort)
    assert (risks["risk_early"] < risks["risk_late"]).all()
    for name, years in HORIZONS.items():
        error = risks[f"risk_{name}"] - incidence(table, years)
        assert abs(error.mean()) < 0.005
        assert error.abs().mean() < 0.01
        scores = result.exact.summary["outcomes"][name]
        assert scores["risk"] == pytest.approx(incidence(table, years).mean(), abs=0.005)
        assert scores["observed_to_expected"] == pytest.approx(1, abs=0.1)


def test_groups_have_cumulative_incidences_and_none_is_kept_for_killing(result, table):
    groups = result.exact.frames()["groups"].query("outcome == 'late'")
    assert set(groups["diseases"]) == {"grave", "also", "grave+also"}
    bands = pd.cut(table["age"], [0, 54, 69, 99], labels=["30-54", "55-69", "70+"])
    truth = incidence(table, 5)[table["grave"] == 1].groupby([table["sex"], bands]).mean()
    grave = groups[groups["diseases"] == "grave"].set_index(["sex", "age_band"])
    assert len(grave) >= 5
    assert grave["rate"].to_dict() == pytest.approx(truth[grave.index].to_dict(), abs=0.04)


def test_intervals_are_those_of_drawing_the_coefficients(result):
    model, rng = result.model.outcomes["late"], np.random.default_rng(0)
    people = result.sample.people.take(np.arange(6))
    people.sex[0] = -1
    draws = [
        rng.multivariate_normal(c.coefficients, c.covariance, 500) for c in model.smooth.causes
    ]
    risks = np.array(
        [
            replace(model.smooth, causes=[logistic.Logistic(v, None) for v in vectors]).risk(people)
            for vectors in zip(*draws, strict=True)
        ]
    )
    own, changes = model.intervals(people)
    assert (own[:, 2] - own[:, 1]) / 3.92 == pytest.approx(risks.std(axis=0), rel=0.12)
    assert (changes[:, 2] - changes[:, 1]) / 3.92 == pytest.approx(
        (risks - risks[:, :1]).std(axis=0), rel=0.12
    )


def test_effects_are_coxs_and_lead_the_answer(result, table):
    effects = result.exact.frames()["effects"].query("outcome == 'late'")
    effects = effects.set_index(["term", "adjusted"])
    event = table["ill"] * (table["years"] <= 5)
    crude = sm.PHReg(table["years"].clip(upper=5), table[["grave"]], event).fit()
    assert effects.at[("grave", False), "estimate"] == pytest.approx(np.exp(crude.params[0]))
    for term, planted in {"grave": 0.7, "lethal": 0, "grave+also": 1.2}.items():
        assert np.log(effects.at[(term, True), "estimate"]) == pytest.approx(planted, abs=0.1)
    truth = incidence(table, 5).groupby(table["lethal"]).mean()
    lethal = effects.loc[("lethal", True), ["comparator_risk", "risk"]]
    assert lethal.tolist() == pytest.approx(truth.tolist(), abs=0.012)
    assert "more early within 2 years: grave, hazard ratio" in result.exact.answer[:150]
    assert "idle" not in result.exact.answer


def from_the_table(rows, patient):
    """Follows the table's caption, as a reader would."""
    hazards = {}
    for (cause, _), own in rows.groupby(["cause", "period"]):
        total = 0
        for (kind, term), part in own[own["kind"] != "interval"].groupby(["kind", "term"]):
            coefficient = part["coefficient"].iloc[0]
            if kind == "missing":
                total += coefficient * np.isnan(patient[term])
            elif kind.endswith("curve"):
                scaled = np.log if kind == "log curve" else np.asarray
                spline = CubicSpline(scaled(part["at"]), part["coefficient"], bc_type="natural")
                value = np.clip(patient[term], part["at"].min(), part["at"].max())
                total += np.nan_to_num(spline(scaled(value)))
            elif term == patient["sex"] or all(patient.get(d) for d in term.split("+")):
                total += coefficient * ((patient["age"] - 60) / 20 if "age" in kind else 1)
        starts = own.loc[own["kind"] == "interval", "coefficient"]
        hazards.setdefault(cause, []).extend(expit(starts + total))
    risk, free = 0, 1
    for event, death in zip(hazards["event"], hazards["competing death"], strict=True):
        risk, free = risk + free * event, free * (1 - event) * (1 - death)
    return risk


@pytest.mark.parametrize("outcome", HORIZONS)
def test_a_reader_can_work_out_a_risk_from_the_printed_model(result, outcome):
    measures = {"noise": np.nan, "marker": 1.8}
    patient = {"sex": "M", "age": 73, "grave": 1, "also": 1} | measures
    risk = explain(result.model, "M", 73, ["grave", "also"], measures)[outcome].risk.value
    for findings, error in ((result.exact, 1e-6), (disclose(result.findings, Policy()), 1e-3)):
        rows = findings.frames()["model"]
        assert from_the_table(
            rows[rows["outcome"] == outcome].fillna({"coefficient": 0}), patient
        ) == pytest.approx(risk, abs=error)


def test_risk_has_no_step_at_a_band_or_a_cut(result):
    def risk(age, marker):
        return explain(result.model, "M", age, [], {"marker": marker})["late"].risk.value

    by_age = np.array([risk(age, 1) for age in range(50, 74)])
    assert ((by_age[1:] > by_age[:-1]) & (by_age[1:] < 1.05 * by_age[:-1])).all()
    assert risk(60, 1.499) == pytest.approx(risk(60, 1.501), rel=0.005)
    assert risk(60, 1.6) < risk(60, 3)


def test_an_unknown_sex_lies_between_the_sexes_and_has_the_groups_of_both(result):
    woman, unknown, man = (
        explain(result.model, s, 78, ["grave"])["late"] for s in ("F", None, "M")
    )
    assert woman.risk.value < unknown.risk.value < man.risk.value
    assert {group.sex for group in unknown.groups} == {"F", "M"}


def test_noise_is_no_clear_difference_and_never_a_way_to_lower_risk(result):
    for noise in (90, 125, 150):
        late = explain(result.model, "F", 60, ["grave", "idle"], {"noise": noise, "marker": 3})[
            "late"
        ]
        assert [contrast.name for contrast in late.lower_levels] == ["marker"]
    grave, idle = late.contributions
    assert grave.change_low < grave.change < grave.change_high < 0
    assert idle.change_low < 0 < idle.change_high
    assert "no clear difference" in idle.sentence
    assert "no clear difference" not in grave.sentence


def test_a_group_that_few_follow_to_the_horizon_is_tested_and_a_small_one_is_listed(analyse):
    rng, n = np.random.default_rng(1), 4_000
    brief, rare = np.arange(n) < 150, np.arange(n) >= n - 40
    death = rng.exponential(np.where(brief, 70, 800))
    exit_ = np.where(brief & (np.arange(n) > 12), rng.uniform(5, 40, n), 99)
    table = pd.DataFrame({"brief": brief, "rare": rare, "died": death < exit_}).astype(int)
    table = table.assign(age=60, sex="F", months=np.minimum(death, exit_))
    outcomes = {"death": {"event": "died", "time": "months", "horizon": 60}}
    made = analyse(
        study_of(cohort_of(table)), diseases=["brief", "rare"], outcomes=outcomes, folds=2
    )
    members = made.study.part("train").table.query("brief == 1")
    assert (members["died"] + (members["months"] >= 60) > 0).sum() < 51 <= len(members)
    curve = sm.SurvfuncRight(members["months"].to_numpy(float), members["died"].to_numpy(int))
    (group,) = made.exact.frames()["groups"].itertuples()
    assert (group.diseases, group.n) == ("brief", len(members))
    assert group.rate == pytest.approx(1 - curve.surv_prob[curve.surv_times <= 60][-1])
    assert made.exact.frames()["untested"]["diseases"].tolist() == ["rare"]


def test_outcomes_from_dates_share_a_model_and_leave_out_those_who_had_it():
    rng, n = np.random.default_rng(2), 4_000
    start, (ill, died) = pd.Timestamp("2015-01-01"), rng.exponential([[4_000], [2_000]], (2, n))
    ill[:300] = -500
    dates = [start + pd.to_timedelta(np.ceil(days), "D") for days in (ill, died)]
    people = pd.DataFrame({"id": range(n), "age": 75, "sex": "F", "a": rng.integers(2, size=n)})
    events = pd.DataFrame({"id": range(n), "code": "I50", "day": dates[0]})[ill < died]
    coded = {"codes": {"icd10cm": "I50"}}
    cohort = {
        "patients": {
            "data": people.assign(died_on=dates[1]),
            "id": "id",
            "age": "age",
            "sex": "sex",
        },
        "events": {"data": events, "id": "id", "code": "code", "system": "icd10cm", "date": "day"},
        "index_date": "2015-01-01",
        "follow_up_end": ["died_on", "2020-12-31"],
        "outcomes": {"five": coded | {"within_days": 1825}, "one": coded | {"within_days": 365}},
    }
    outcomes = {"five": "five", "one": "one"}
    found = fit("comorbidity_risk", cohort, diseases=["a"], outcomes=outcomes, progress=False)
    truth = -np.expm1(-1825 * (1 / 4_000 + 1 / 2_000)) / 3
    assert found.patients["risk_five"].mean() == pytest.approx(truth, abs=0.02)
    assert found.tables["risks"]["had_it_already"].tolist() == [300, 300]
    first_year = found.tables["model"].query("period == 1").groupby("outcome")["coefficient"]
    assert first_year.get_group("one").tolist() == first_year.get_group("five").tolist()


def test_fits_that_do_not_converge_say_so(analyse, table, monkeypatch):
    monkeypatch.setattr(logistic, "MAX_STEPS", 1)
    few = table[:1_500].assign(safe=lambda rows: rows["idle"] * (1 - rows["ill"]))
    made = analyse(study_of(cohort_of(few)), diseases=["grave", "safe"], outcomes={"o": "ill"})
    assert "The combined risk of o did not converge" in made.exact.trust[0]
    assert "Some ratios for o did not converge" in made.exact.trust[1]
    assert made.model.predict(made.study.cohort)["warning"].str.contains("did not converge").all()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"time": "followup_months", "horizon": 60}, "within 5 years"),
        ({"time": "hf_days", "horizon": 365}, "within 1 year"),
        ({"time": "t", "horizon": 30, "unit": "days"}, "within 30 days"),
        ({"time": "t", "horizon": 30}, "within 30 units of t"),
        ({}, "during follow-up"),
    ],
)
def test_a_horizon_in_words(given, words):
    assert Outcome(event="e", **given).horizon_in_words == words


def test_a_format_1_model_explains_as_it_did():
    model = load_model(ROOT / "tests/saved_models/format_1/comorbidity_risk/model")
    man = explain(model, "M", 78, ["diabetes", "kidney_disease"], {"sbp": 150, "smoker": 1})[
        "death"
    ]
    assert (man.risk.value, man.risk.low, man.risk.high) == (0.38719656, 0.23778601, 0.56134751)
    assert [group.personal.value for group in man.groups] == pytest.approx([0.3234304354754227])
    changes = [c.change for c in man.contributions + man.lower_levels + man.further_diseases]
    assert changes == pytest.approx([-0.14703553, -0.12850607, -0.02130105, 0.08926884])
    (lower,) = explain(model, None, 60, ["heart_failure"], {"sbp": 125})["death"].lower_levels
    assert lower.sentence == (
        "Similar people with sbp 140 or more have a risk of 7.4%, against 7.8%. This is an "
        "association, not an effect."
    )
    assert not lower.is_clear
