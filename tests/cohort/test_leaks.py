"""Ways in which a model could be handed its answers: the future, a telling column, or copies."""

import numpy as np
import pandas as pd
import pytest
from support import analysis_of, cohort_of, study_of

from cohortatlas.cohort.copies import has_copies
from cohortatlas.cohort.uses import Uses
from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError
from cohortatlas.io.notes import Notes
from cohortatlas.pipeline.notices import find_notices


def patients(n, seed=0):
    rng = np.random.default_rng(seed)
    died = rng.random(n) < 0.3
    columns = {"age": rng.integers(20, 90, n), "sex": rng.choice(["F", "M"], n)}
    return pd.DataFrame(columns | {"lactate": rng.normal(2 + died).round(2), "died": died})


def first_notices(frame, **settings):
    study = study_of(cohort_of(frame), group="died")
    uses = Uses.of(analysis_of("guided_tree", group="died", **settings), study.cohort.spec)
    return find_notices(study, Notes(), uses)["first"]


@pytest.mark.parametrize(
    "telling",
    [
        lambda died, draws: np.where(died, draws, 1825),
        lambda died, draws: np.where(died, "expired", np.where(draws % 2, "home", "hospice")),
        lambda died, draws: np.where(died, draws, np.nan),
        lambda died, draws: np.where(died & (draws < 600), draws % 8, np.nan),
    ],
    ids=["follow-up", "discharge", "only known for the dead", "only for some of them"],
)
def test_a_column_that_gives_the_outcome_away_is_named(telling):
    frame = patients(400)
    frame["later"] = telling(frame["died"], np.random.default_rng(1).integers(1, 900, 400))
    (notice,) = first_notices(frame)
    assert "gives away died: later (" in notice
    assert first_notices(frame, exclude=["later"]) == []


@pytest.mark.parametrize("n", [60, 200, 2000])
def test_ordinary_predictors_are_not(n):
    assert [notice for seed in range(5) for notice in first_notices(patients(n, seed))] == []


@pytest.mark.parametrize("has_ids", [False, True])
def test_copies_stay_on_one_side_of_the_split(has_ids):
    frame = pd.concat([patients(60)] * 10, ignore_index=True)
    frame = frame.assign(id=range(600)) if has_ids else frame
    assert (
        pd.Series(study_of(cohort_of(frame)).split).groupby(np.arange(600) % 60).nunique().max()
        == 1
    )
    assert "repeat another" in first_notices(frame)[0]


def test_a_few_records_that_were_copied_many_times_are_a_few_people():
    frame = patients(300).assign(sodium=np.random.default_rng(1).normal(140, 3, 300).round(1))
    copied = frame.iloc[np.r_[:300, [0, 1, 2] * 20]].reset_index(drop=True)
    assert len(np.unique(study_of(cohort_of(copied)).cohort.people)) == 300


def test_patients_with_only_their_sex_recorded_are_different_people():
    frame = patients(300)
    frame.loc[:59, ["age", "lactate"]] = np.nan
    assert not has_copies(study_of(cohort_of(frame.drop(columns="died"))).cohort)


def test_rows_that_are_alike_by_chance_are_different_people():
    rng = np.random.default_rng(0)
    coarse = patients(20_000).round({"lactate": 1})
    derived = coarse.assign(doubled=2 * coarse["lactate"], decade=coarse["age"] // 10)
    flags = pd.DataFrame(rng.random((3_000, 30)) < rng.choice([0.01, 0.1], (3_000, 1))).add_prefix(
        "x"
    )
    for frame in (coarse, derived, flags):
        assert not has_copies(study_of(cohort_of(frame)).cohort)


@pytest.mark.parametrize(
    ("analysis", "is_refused"),
    [
        ({"method": "guided_tree", "group": "died"}, True),
        ({"method": "guided_tree", "group": "died", "features": ["sbp"]}, True),
        ({"method": "guided_tree", "group": "died", "features": ["age"]}, False),
        ({"method": "comorbidity_risk", "diseases": ["htn"], "outcomes": {"d": "died"}}, True),
        ({"method": "stable_clusters", "outcomes": ["died"]}, True),
        ({"method": "stable_clusters"}, False),
        ({"method": "code_clusters", "group": "died"}, False),
    ],
)
def test_dated_records_predict_nothing_without_an_index(tmp_path, analysis, is_refused):
    (tmp_path / "p.csv").write_text("id,age,sex,died\n1,60,F,1\n")
    (tmp_path / "e.csv").write_text("id,day,code,sbp\n1,5,htn,120\n")
    cohort = {
        "patients": {"path": "p.csv", "id": "id", "age": "age", "sex": "sex"},
        "events": {"path": "e.csv", "id": "id", "code": "code", "date": "day"},
        "measurements": {"path": "e.csv", "id": "id", "time": "day"},
        "flags": {"htn": {"codes": {"text": "htn"}}},
    }

    def parsed(**more):
        analyses = {"a": analysis | {"cohort": "c"}}
        return parse_config(
            {"data_folder": tmp_path, "cohorts": {"c": cohort | more}, "analyses": analyses}
        )

    assert parsed(index_date=0)
    assert parsed(before_index=True)
    if is_refused:
        with pytest.raises(InputError, match=r"e\.csv have dates.*`index_date`"):
            parsed()
    else:
        assert parsed()


def test_people_who_share_a_short_list_of_codes_are_not_copies():
    who, code = np.nonzero(np.random.default_rng(0).random((900, 30)) < 0.08)
    events = pd.DataFrame({"id": who, "code": (401 + code).astype(str)})
    assert (
        cohort_of(pd.DataFrame({"id": range(900), "site": "a"}), events=events).people.max() == 899
    )


@pytest.mark.parametrize(("telling_hour", "is_named"), [(2, True), (40, False)])
def test_a_forecast_is_warned_only_of_what_was_known_by_then(telling_hour, is_named):
    rng, hours = np.random.default_rng(0), np.tile([2, 40], 400)
    shock = rng.integers(2, size=400)
    value = rng.normal(size=800) + 9 * shock.repeat(2) * (hours == telling_hour)
    charts = pd.DataFrame({"id": np.arange(400).repeat(2), "time": hours, "sbp": value})
    patients = pd.DataFrame(
        {"id": range(400), "shock": shock, "began": np.where(shock, 30, np.nan)}
    )
    study = study_of(cohort_of(patients, measurements=charts))
    analysis = analysis_of("latent_map", phenotypes="shock", as_of=24, onset={"shock": "began"})
    first = find_notices(study, Notes(), Uses.of(analysis, study.cohort.spec))["first"]
    assert ["sbp" in notice and "began" not in notice for notice in first] == [True] * is_named
