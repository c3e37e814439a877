"""Follow-up that is short, blank or outlived, and diseases that few people have."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import cohort_of, study_of

from cohortatlas.api import fit, validate
from cohortatlas.app.risk.charts import scatter
from cohortatlas.app.risk.groups import kept_groups
from cohortatlas.cohort.follow_up import ended_in_death
from cohortatlas.cohort.targets import Target
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.explain import explain
from cohortatlas.methods.comorbidity_risk.report import figures, group_figures

QUICK = {"folds": 2, "compared_groups": 0, "age_bands": [40]}
FIVE_YEARS = {"hf5": {"event": "hf", "time": "years", "horizon": 5}}


def _patients(n=1_500):
    """The hazard is 0.1 a year, doubled by `ill`. People leave evenly over 12 years."""
    rng = np.random.default_rng(0)
    ill = (rng.random(n) < 0.3).astype(int)
    event, leaves = rng.exponential(10 / (1 + ill)), rng.uniform(0, 12, n)
    table = pd.DataFrame({"id": np.arange(n), "age": rng.integers(40, 80, n), "ill": ill})
    table["sex"], table["site"] = rng.choice(["F", "M"], n), rng.choice(["X", "Y", "Z"], n)
    return table.assign(hf=(event < leaves).astype(int), years=np.minimum(event, leaves).round(3))


def _cut(table, who, at):
    late = who & (table["years"] > at)
    return table.assign(hf=table["hf"].mask(late, 0), years=table["years"].mask(late, at))


def _fit(table, cohort=None, **settings):
    patients = {"data": table, "id": "id", "age": "age", "sex": "sex"}
    settings = {"diseases": ["ill"], "outcomes": FIVE_YEARS, "progress": False} | QUICK | settings
    return fit("comorbidity_risk", {"patients": patients, **(cohort or {})}, **settings)


@pytest.fixture(scope="module")
def outlived():
    """Everyone dies three years after their time ends, ten have no time, and site Z is the test."""
    table = _patients()
    died = pd.Timestamp("2000-01-01") + pd.to_timedelta((365 * (table["years"] + 3)).round(), "D")
    table["dod"] = died.dt.strftime("%Y-%m-%d")
    table.loc[:9, "years"] = np.nan
    cohort = {"index_date": "2000-01-01", "death": "dod", "follow_up_end": "2020-01-01"}
    cohort["labels"] = {"hf5": "Heart failure"}
    return table, _fit(table, cohort, split={"test_where": 'site == "Z"'}, figures={"dpi": 50})


def test_a_death_after_follow_up_does_not_compete(outlived):
    table, result = outlived
    truth = (1 - np.exp(-0.5 * (1 + table["ill"]))).mean()
    assert result.tables["risks"]["died_first"][0] == 0
    assert result.tables["risks"]["risk"][0] == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("days", [1, 7, 30.44, 365.25])
@pytest.mark.parametrize("decimals", [0, 2])
def test_the_unit_of_times_comes_from_deaths_or_from_the_name(days, decimals):
    death = np.random.default_rng(0).integers(1_000, 4_000, 200).astype(float)
    ends_there = np.arange(200) % 2 == 0
    time = (np.where(ends_there, death, death - 900) / days).round(decimals)
    np.testing.assert_array_equal(ended_in_death(death, time, "t"), ends_there)
    with pytest.raises(InputError, match="followup_years"):
        ended_in_death(death + 9_000, time, "t")
    assert not ended_in_death(death + 9_000, time, "followup_days").any()


@pytest.mark.parametrize("column", ["t", "followup_days"])
def test_an_outcomes_own_unit_settles_which_deaths_compete(column):
    """A third die well within their time, so that no death ends one and shows the unit."""
    table = _patients(400).drop(columns="years").assign(**{column: 6})
    table["dod"] = np.where(table["id"] % 3 == 0, "2003-01-01", "2010-01-01")
    cohort = {"index_date": "2000-01-01", "death": "dod", "follow_up_end": "2020-01-01"}
    outcomes = {"hf": {"event": "hf", "time": column, "horizon": 6, "unit": "years"}}
    result = _fit(table, cohort, outcomes=outcomes)
    died_first = (table["id"] % 3 == 0) & (table["hf"] == 0)
    assert result.tables["risks"]["died_first"][0] == died_first.sum()
    assert result.model.fitted.targets()[0].unit == "years"


def test_blank_times_are_counted_first_or_refused(outlived):
    assert "time is blank: 10 patients" in outlived[1].summary["trust"][0]
    table = _patients()
    table["years"] = table["years"].mask((table["hf"] == 0) & (table["years"] > 8))
    cohort, target = cohort_of(table), Target("hf", "hf", time="years")
    with pytest.raises(InputError, match="often blank"):
        target.times(cohort)
    assert not np.isnan(target.times(study_of(cohort, where="years >= 0").cohort)).any()


def test_table_one_divides_by_the_outcome_at_the_horizon(outlived):
    table, result = outlived
    yes = ((table["hf"] == 1) & (table["years"] <= 5)).sum()
    no = (table["years"] > 5).sum()
    sizes = result.tables["table_one"].groupby("group")["n"].first()
    assert sizes[["hf5: yes", "hf5: no"]].tolist() == [yes, no]
    assert sizes["hf5: not followed that long"] == len(table) - yes - no


def test_chosen_test_patients_get_one_auc(outlived):
    answer = outlived[1].summary["answer"]
    assert answer.count("has an AUC") == 1 and "times those predicted" in answer


def test_a_validation_from_the_model_folder_has_the_labels(outlived, tmp_path, monkeypatch):
    table, result = outlived
    # Rendering figures would be nearly all of this test's time.
    monkeypatch.setattr(figures, "draw", lambda _: iter(()))
    result.save(tmp_path)
    for model in (result.model, tmp_path / "private/comorbidity_risk/model"):
        found = validate(model, table, index_date="2000-01-01")
        assert "the risk of Heart failure has an AUC" in found.summary["answer"]
        assert any("10 rows are left out of" in point for point in found.summary["trust"])


def test_a_risk_that_follow_up_does_not_reach_is_not_quoted():
    table = _patients()
    table = _cut(table, (table["ill"] == 1) | (table["site"] == "Z"), 4)
    result = _fit(table, split={"test_where": 'site == "Z"'})
    answer = result.summary["answer"]
    assert "hazard ratio" in answer and "crude risk" not in answer
    assert "everyone is unknown" in answer and "No test patient was followed" in answer
    assert (
        result.tables["effects"]["risk"].isna().all()
        and result.tables["risks"]["risk"].isna().all()
    )
    assert result.tables["effects"]["comparator_risk"].notna().all()
    assert "nobody was followed to the horizon" in result.summary["trust"][0]
    groups, fitted = result.tables["groups"], result.model.fitted
    assert len(groups) and groups.filter(regex="^(held_out_)?rate|_risk$|accuracy").isna().all(
        axis=None
    )
    assert result.tables["trees"].filter(like="rate").isna().all(axis=None)
    for table in (groups, None):
        (shown,) = kept_groups(SimpleNamespace(table=lambda _, t=table: t), fitted).values()
        assert shown["rate"].isna().all() and not scatter(shown, fitted.coding)["marks"]
    (told,) = explain(fitted, groups["sex"][0], 60, ["ill"])["hf5"].groups
    assert np.isnan([told.group.value, told.personal.value]).all()
    for figure in (*group_figures.hierarchy("hf5", groups), *group_figures.ranges(groups)):
        words = " ".join(text.get_text() for text in figure.canvas.axes[0].texts)
        assert "risk not given" in words and "%" not in words


def test_a_rare_disease_looks_the_same_whatever_its_people_did(analyse):
    table, copies = _patients(), []
    early = table.query("hf == 1").nsmallest(5, "years").index
    for holders in ([], table.query("years > 5").index[:5], early):
        table["rare"] = table.index.isin(holders).astype(int)
        made = analyse(
            study_of(cohort_of(table)), diseases=["ill", "rare"], outcomes=FIVE_YEARS, **QUICK
        )
        shown = disclose(made.findings, Policy())
        rows = {name: shown.frames()[name].query("term == 'rare'") for name in ("effects", "model")}
        effects = rows["effects"].drop(columns=rows["effects"].filter(like="comparator").columns)
        about_ratios = [point for point in shown.trust if "ratios for" in point]
        copies.append((effects.to_csv(), rows["model"].to_csv(index=False), about_ratios))
        assert "1 of 2 diseases" in shown.answer and "rare" not in shown.answer
    assert copies[0] == copies[1] == copies[2]


def test_those_who_had_the_outcome_already_get_no_risk_of_a_first():
    table = _patients()[["id", "age", "sex", "ill"]]
    dates = np.select(
        [table["id"] % 5 == 0, table["id"] % 5 == 1], ["2014-06-01", "2015-06-01"], ""
    )
    events = table[["id"]].assign(code=np.where(dates == "", "I10", "E03.9"))
    events["date"] = np.where(dates == "", "2014-01-01", dates)
    cohort = {
        "events": {"data": events, "id": "id", "code": "code", "system": "icd10cm", "date": "date"},
        "index_date": "2015-01-01",
        "outcomes": {"thyroid": {"codes": {"icd10cm": ["E03"]}, "within_days": 365}},
    }
    result = _fit(table, cohort, outcomes={"thyroid": "thyroid"})
    assert "1,200 people" in result.summary["analysed"]
    assert result.tables["flow"].query("kind == 'excluded'")["n"].tolist() == [300]
    for answers in (result.patients, result.model.apply(table, events, index_date="2015-01-01")):
        had_it = (answers["id"].astype(int) % 5 == 0).to_numpy()
        np.testing.assert_array_equal(answers["risk_thyroid"].isna(), had_it)
        np.testing.assert_array_equal(answers["excluded"].notna(), had_it)
