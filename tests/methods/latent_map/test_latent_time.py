"""Trajectories from charts, and forecasts from what was known by a time."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from latent_fits import drawn, fit, settings_of
from support import cohort_of, study_of

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.disclosure.findings import complete
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.latent_map.fit.phenotypes import fit_forecast
from cohortatlas.methods.latent_map.fit.profiles import fit_scaling
from cohortatlas.methods.latent_map.timeline import Timeline, complete_profiles
from cohortatlas.models import save_model
from cohortatlas.pipeline.applying import load

STAYS, AS_OF = 600, 24
FLAGS = {"fast": {"where": "pulse > 100"}, "bad": {"where": "shock or died"}}
FORECAST = {
    "features": {"age": "first", "pulse": "max", "lactate": "last", "fast": "max"},
    "phenotypes": ["shock", "died", "bad"],
    "as_of": AS_OF,
}


@cache
def charts():
    """Two days in hours, in which no two values share a time."""
    rng = np.random.default_rng(0)
    severity = rng.normal(size=STAYS)
    onset = np.where(rng.normal(severity, 0.5) > 0.4, rng.uniform(8, 44, STAYS), np.inf)
    parts = []
    for name, count in {"pulse": 16, "lactate": 4, "shock": 12}.items():
        stay = np.arange(STAYS).repeat(count)
        time = (np.tile(np.arange(count), STAYS) + rng.random(len(stay))) * 48 / count
        values = {
            "pulse": rng.normal(85 + 10 * severity[stay], 5),
            "lactate": rng.lognormal(0.5 * severity[stay], 0.3),
            "shock": 1 * (time > onset[stay]),
        }
        parts.append(pd.DataFrame({"id": stay, "time": time, name: values[name]}))
    stays = {"id": range(STAYS), "age": rng.integers(20, 90, STAYS), "died": 1 * (severity > 1)}
    return pd.DataFrame(stays), pd.concat(parts, ignore_index=True)


def stays_of(chart):
    return cohort_of(charts()[0], measurements=chart, flags=FLAGS)


@cache
def forecast():
    return fit(study_of(stays_of(charts()[1])), **FORECAST)


def with_other_later_values():
    chart = charts()[1].copy()
    chart.loc[chart["time"] > AS_OF, ["pulse", "lactate"]] *= 7
    return chart


def test_values_that_each_have_their_own_time_give_trajectories():
    model, cohort = forecast()["model"], forecast()["study"].cohort
    assert complete_profiles(cohort, model.space.rules).empty
    points = model.trajectories(cohort)
    assert model.timeline.bin_width == 3
    assert points.groupby("id").size().tolist() == [8] * STAYS
    assert points["time"].max() == AS_OF
    assert forecast()["findings"].private["trajectories"]["status"].notna().any()
    assert {"trajectories", "trade_off", "calibration"} <= drawn(forecast())


def test_a_value_is_carried_forward_for_the_stated_while_and_never_backward():
    chart = {
        "id": [1] * 6 + [2],
        "time": [0.5, 1.2, 1.7, 2.5, 3.5, 4.5, 5],
        "pulse": [80, 95, 90, None, 70, 60, 50],
        "lactate": [None, 4, None, None, None, None, None],
    }
    cohort, rules = cohort_of(measurements=pd.DataFrame(chart)), {"pulse": "max", "lactate": "max"}
    values, carried = Timeline.fit(cohort, rules, 1, 2.8).profiles(cohort, rules)
    assert values.index.tolist() == [(0, 1), (0, 2), (0, 4), (0, 5), (1, 5)]
    np.testing.assert_array_equal(values.T, [[80, 95, 70, 60, 50], [np.nan, 4, 4, np.nan, np.nan]])
    assert carried["lactate"].tolist() == [False, False, True, False, False]


def test_later_values_change_neither_the_model_nor_its_answers():
    made, changed = forecast(), stays_of(with_other_later_values())
    other = fit(study_of(changed), "model", **FORECAST)["model"]
    for method in ("predict", "trajectories"):
        expected = getattr(made["model"], method)(made["study"].cohort)
        pd.testing.assert_frame_equal(getattr(other, method)(changed), expected, check_exact=True)


def test_those_who_already_had_the_outcome_are_on_the_map_but_not_forecast():
    made, chart = forecast(), charts()[1]
    answers = made["model"].predict(made["study"].cohort)
    early = np.isin(np.arange(STAYS), chart.query("shock == 1 and time <= @AS_OF")["id"])
    assert answers[["x", "risk_died"]].notna().all(axis=None)
    for column in ("risk_shock", "risk_shock_high", "risk_bad"):
        np.testing.assert_array_equal(answers[column].isna(), early)
    assert set(answers["decided"][early]) == {"shock; bad"}
    assert made["model"].status["shock"].count() == np.sum(~early[made["study"].rows("train")])
    scored = made["findings"].frames()["calibration"].query("phenotype.str.contains('shock')")
    assert set(scored.groupby("risk_from")["n"].sum()) == {
        np.sum(~early[made["study"].rows("test")])
    }
    assert "began: died, bad." in " ".join(complete(made["findings"]).trust)


def test_apply_honours_the_time(tmp_path):
    made, (stays, chart) = forecast(), charts()
    save_model(made["model"], made["study"].cohort, tmp_path)
    expected = made["model"].predict(made["study"].cohort)
    for new in (with_other_later_values(), chart[chart["time"] <= AS_OF]):
        answers = load(tmp_path).apply(stays.drop(columns="died"), measurements=new)
        pd.testing.assert_frame_equal(answers[expected.columns], expected)


def test_an_onset_dates_a_status_that_is_repeated_on_every_row():
    stays = pd.DataFrame({"id": range(30), "leak": [1, 1, 0] * 10, "day": [2, 5, 1] * 10})
    study = study_of(cohort_of(measurements=pd.concat([stays.assign(time=t) for t in (1, 2, 6)])))
    labels = {"categories": {"leaking": "leak", "well": "none of the others"}, "as_of": 3}
    undated = fit_forecast(study, settings_of(**labels), 3)
    assert not undated.is_dated("leaking")
    assert not undated.decided(study.cohort).any(axis=None)
    dated = fit_forecast(study, settings_of(**labels, onset={"leak": "day"}), 3)
    early = study.cohort.numbers("day") == 2
    assert dated.is_dated("leaking")
    np.testing.assert_array_equal(dated.decided(study.cohort).T, [early, early])


def test_a_forecast_takes_no_feature_that_may_have_come_later():
    cohort = forecast()["study"].cohort
    space = fit_scaling(cohort, settings_of(features=None, phenotypes="shock", as_of=AS_OF))
    assert space.features == ["age", "pulse", "lactate"]
    with pytest.raises(InputError, match="Nothing was measured"):
        fit_scaling(cohort, settings_of(features=["age", "pulse"], as_of=-1))
    with pytest.raises(InputError, match="with a `time`"):
        fit_scaling(cohort_of(charts()[0]), settings_of(features=["age", "died"], as_of=1))
    coded = cohort_of(
        events=pd.DataFrame({"id": [1], "code": ["785.52"]}),
        measurements=charts()[1][:99],
        flags={"septic": {"codes": {"icd9cm": ["785"]}}},
    )
    with pytest.raises(InputError, match="'septic' may have been recorded after"):
        fit_scaling(coded, settings_of(features=["pulse", "septic"], as_of=AS_OF))


def test_blank_onsets_are_counted_and_refused_if_they_would_hide_early_cases():
    stays, chart = charts()
    hours = np.where(stays["died"], stays["id"] % 96, np.nan)
    labels = FORECAST | {"phenotypes": ["died"], "onset": {"died": "hour"}}

    def study_with(blank):
        table = stays.assign(hour=np.where(blank, np.nan, hours))
        return study_of(cohort_of(table, measurements=chart, flags=FLAGS))

    many = study_with(stays["id"] % 2 == 0)
    with pytest.raises(InputError, match="'hour' is blank for many"):
        fit_forecast(many, settings_of(**labels), AS_OF)
    assert fit_forecast(many, settings_of(**labels), 0).is_dated("died")
    few = study_with(stays.index.isin(stays.query("died == 1").index[:3]))
    trust = complete(fit(few, **labels)["findings"]).trust
    assert "onset of died is blank for 3 patients" in " ".join(trust)


@pytest.mark.parametrize("index", [None, "admitted", "2020-03-10"])
def test_an_onset_may_be_a_date(index, tmp_path):
    admitted = pd.Timestamp("2020-03-10") + pd.to_timedelta(
        np.arange(30) * (index != "2020-03-10"), "D"
    )
    as_of = 0 if index else 3
    days = as_of + np.array([-1, 0, 1, 4, np.nan] * 6)
    stays = pd.DataFrame({"id": range(30), "admitted": admitted, "leak": 1 * ~np.isnan(days)})
    stays["began"] = admitted + pd.to_timedelta(days, "D") + pd.Timedelta(hours=9 * bool(index))
    chart = pd.DataFrame({"id": range(30), "time": admitted, "pulse": 80})
    stays.to_csv(tmp_path / "p.csv", index=False)
    chart.to_csv(tmp_path / "m.csv", index=False)
    tables = {
        "patients": {"path": "p.csv", "id": "id"},
        "measurements": {"path": "m.csv", "id": "id", "time": "time"},
    }
    cohort = read_cohort(CohortSpec(**tables, index_date=index).in_folder(tmp_path))
    settings = settings_of(phenotypes="leak", as_of=as_of, onset={"leak": "began"})
    study = study_of(cohort)
    forecast = fit_forecast(study, settings, as_of)
    np.testing.assert_array_equal(forecast.decided(cohort)["leak"], days <= as_of)
    if not index:
        numbered = study_of(cohort_of(stays, measurements=chart.assign(time=1)))
        with pytest.raises(InputError, match="give their `time` as dates"):
            fit_forecast(numbered, settings, as_of)
