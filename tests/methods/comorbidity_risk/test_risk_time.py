"""Index dates, horizons, and follow-up that differs between diseases."""

import numpy as np
import pandas as pd
import pytest
from support import cohort_of, study_of

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED
from cohortatlas.methods.comorbidity_risk.fit.sample import draw_sample
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings


@pytest.fixture(scope="module")
def unequal():
    """`grave` doubles the hazard; `brief` only shortens follow-up, and `long` lengthens it."""
    rng, n = np.random.default_rng(0), 20_000
    table = pd.DataFrame(rng.integers(2, size=(n, 3)), columns=["grave", "brief", "long"])
    death = rng.exponential(200 / (1 + table["grave"]))
    exit_ = rng.exponential(150 * 2.0 ** table["long"] / 4 ** table["brief"])
    table = table.assign(age=60, sex=1, died=death <= exit_, months=np.minimum(death, exit_))
    return study_of(cohort_of(table))


@pytest.mark.parametrize("horizon", [60, None])
def test_unequal_follow_up_makes_no_disease_harmful(analyse, unequal, horizon):
    outcomes = {"death": {"event": "died", "time": "months", "horizon": horizon}}
    result = analyse(unequal, diseases=["grave", "brief", "long"], outcomes=outcomes, folds=2)
    groups = result.exact.frames()["groups"]
    assert groups[["diseases", "held_out"]].to_numpy().tolist() == [["grave", "confirmed"]]
    assert any("no `horizon`" in point for point in result.exact.trust) == (horizon is None)
    assert ("crude risk" in result.exact.answer) == (horizon is not None)
    if horizon:
        table = unequal.cohort.table
        truth = 1 - np.exp(-60 * (1 + table["grave"].to_numpy(float)) / 200)
        assert result.model.predict(unequal.cohort)["risk_death"].to_numpy() == pytest.approx(
            truth, abs=0.035
        )
        assert groups["rate"][0] == pytest.approx(truth.max(), abs=0.02)


def test_a_flag_on_measurements_sees_none_after_the_index_time():
    rows = pd.DataFrame([(1, 0, 120), (1, 9, 180), (2, -400, 180), (2, 0, 120), (3, 9, 180)])
    cohort = cohort_of(
        pd.DataFrame({"id": [1, 2, 3], "age": 70}),
        measurements=rows.set_axis(["id", "time", "sbp"], axis=1),
        flags={"high": {"where": "sbp > 140"}, "frail": {"where": "High and age > 65"}},
    )
    coding = PredictorCoding([], {}, [], [25], index_time=0, window=30)
    for name in ("high", "frail"):
        np.testing.assert_array_equal(coding.disease(cohort, name), [0, 1, np.nan])
        np.testing.assert_array_equal(coding.measure(cohort, name), [0, 1, np.nan])


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    """By thirds, people die, leave early and stay. All are ill, but only after the index date."""
    folder, ids = tmp_path_factory.mktemp("dated"), np.arange(300)
    people = pd.DataFrame({"id": ids, "age": 60, "sex": "F", "start": "2015-01-01"}).assign(
        died_on=np.where(ids % 3 == 0, "2015-09-01", None),
        last_seen=np.where(ids % 3 == 1, "2015-03-01", "2017-01-01"),
    )
    days = pd.DataFrame({"day": ["2014-01-01", "2014-12-01", "2015-01-02"], "sbp": [90, 120, 180]})
    people.to_csv(folder / "people.csv", index=False)
    people[["id"]].merge(days, "cross").to_csv(folder / "days.csv", index=False)
    spec = CohortSpec(
        patients={"path": folder / "people.csv", "id": "id", "age": "age", "sex": "sex"},
        measurements={"path": folder / "days.csv", "id": "id", "time": "day"},
        index_date="start",
        follow_up_end="last_seen",
        outcomes={"death": {"date": "died_on", "within_days": 365}, "later": {"date": "died_on"}},
        flags={
            "high": {"where": "sbp > 140"},
            "gone": {"where": "died_on > '2015-01-01'"},
            "bad": {"where": "death or high"},
        },
    )
    return study_of(read_cohort(spec))


def test_the_cohorts_index_date_and_outcome_need_no_further_settings(dated):
    settings = GroupSettings(diseases="high", outcomes={"o": "death"}, measures={"sbp": [100, 140]})
    sample = draw_sample(dated, settings)
    assert not sample.people.diseases.any()
    assert (sample.people.levels == 1).all()
    followed = sample.outcomes["o"]
    assert np.sum(followed.status == CENSORED) == 100
    assert np.average(followed.event, weights=followed.weight) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("event", "inputs"),
    [
        ("death", {"diseases": "later"}),
        ("death", {"diseases": "gone"}),
        ("death", {"diseases": "high", "measures": {"death_days": 100}}),
        ("bad", {"diseases": "high"}),
    ],
)
def test_what_is_known_only_later_cannot_predict(dated, event, inputs):
    with pytest.raises(InputError, match="part of an outcome"):
        draw_sample(dated, GroupSettings(outcomes={"o": event}, **inputs))


@pytest.mark.parametrize("clock", ["index_date", "age", "index_time"])
def test_a_persons_earliest_visit_is_analysed_whatever_the_files_order(tmp_path, clock):
    visit = np.random.default_rng(0).permuted(np.tile([0, 1, 2], (200, 1)), axis=1).ravel()
    person = np.arange(200).repeat(3)
    table = pd.DataFrame({"person": person, "sex": "F", "ill": person % 2, "died": person % 3 == 0})
    table["age"] = 60 + visit * (clock == "age")
    table["hour"] = 5 * visit * (clock == "index_time")
    table["seen"] = pd.Timestamp("2020-01-25") + pd.to_timedelta(9 * visit, "D")
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    spec = CohortSpec(
        patients={"path": path, "person": "person", "age": "age", "sex": "sex"},
        index_date="seen" if clock == "index_date" else None,
    )
    settings = GroupSettings(diseases=["ill"], outcomes={"death": "died"}, index_time="hour")
    sample = draw_sample(study_of(read_cohort(spec)), settings)
    assert visit[sample.study_rows].tolist() == [0] * 200
