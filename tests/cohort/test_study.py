import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import cohort_of, study_of

from cohortatlas import storage
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.features import Coding, feature_columns
from cohortatlas.cohort.study import PARTS, Study, select_study
from cohortatlas.cohort.subsets import find_subsets, take_subset
from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.errors import InputError
from cohortatlas.settings.expressions import parse
from cohortatlas.settings.shared import Grouping, Selection, Subsets

NAN = np.nan


@pytest.fixture(scope="module")
def visits():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(3000),
            "person": np.arange(3000) % 1000,
            "status": rng.choice(["well", "ill", "rare"], 3000, p=[0.7, 0.28, 0.02]),
            "x": rng.normal(size=3000).round(2),
        }
    )


@pytest.fixture(scope="module")
def small():
    patients = {"id": [1, 2, 3], "age": [30, 70, None], "Ward name": ["East", None, "west"]}
    patients["seen"] = ["2020-01-01 10:00", "2021-01-01 00:00", None]
    daily = {"id": [2, 1, 1], "time": [1, 2, 1], "plt": [200, 50, 150]}
    events = pd.DataFrame({"id": [1, 3, 3], "code": ["250.0", "401", "250"]})
    flags = {"low": {"where": "plt < 100"}, "bad": {"where": "low and age < 50"}}
    return cohort_of(
        pd.DataFrame(patients), events=events, measurements=pd.DataFrame(daily), flags=flags
    )


@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("age >= 70", [0, 1, NAN]),
        ("20 < AGE / 2 <= 35", [0, 1, NAN]),
        ("not age in [30, 31]", [0, 1, NAN]),
        ("age > 50 or `ward name` == 'WEST'", [0, 1, 1]),
        ("age > 50 & `Ward name` != 'west'", [0, NAN, 0]),
        ("missing(age) or missing(plt)", [0, 0, 1]),
        ("plt < 100", [1, 0, NAN]),
        ("bad", [1, 0, NAN]),
        ("seen <= '2020-01-01'", [1, 0, NAN]),
        ("'2020-06-01' < seen", [0, 1, NAN]),
    ],
)
def test_what_is_unknown_stays_unknown(small, condition, truth):
    assert_array_equal(evaluate(condition, small), truth)


@pytest.mark.parametrize("condition", ["print(1)", "age.real", "age[0]", "age = 1", "a**2 > 1", ""])
def test_conditions_are_only_comparisons(condition):
    with pytest.raises(ValueError, match="cannot read the condition"):
        parse(condition)


def test_rules_follow_time_and_survive_reordering(small):
    assert_array_equal(small.numbers("plt", "first"), [150, 200, NAN])
    taken = small.take(np.array([2, 0]))
    assert_array_equal(taken.numbers("plt", "last"), [NAN, 50])
    assert taken.codes.select(["icd9cm:401", "unseen"]).toarray().tolist() == [[1, 0], [0, 0]]


def test_an_outcome_takes_its_sources_out_of_the_features(small):
    assert feature_columns(small, None, [], []) == ["age", "Ward name", "plt"]
    assert feature_columns(small, None, [], ["bad"]) == ["Ward name"]
    assert feature_columns(small, ["low", "age"], [], ["plt"]) == ["age"]


def test_an_unseen_category_is_a_gap_and_is_flagged():
    cohort = cohort_of(pd.DataFrame({"ward": ["a", "b", "c"], "constant": [1, 1, 2]}))
    coding = Coding.fit(cohort.take(np.arange(2)), ["ward", "constant"])
    assert_array_equal(coding.matrix(cohort), [[1, 0], [0, 1], [NAN, NAN]])
    assert coding.has_unseen_category(cohort).tolist() == [False, False, True]


def test_splits_are_by_person_whatever_the_order_of_the_file(visits):
    def splits(frame, seed=1):
        study = study_of(cohort_of(frame), seed)
        return pd.Series(study.split, frame["person"]).groupby(level=0)

    assert (splits(visits).nunique() == 1).all()
    assert np.bincount(splits(visits).first()).tolist() == [700, 100, 200]
    assert splits(visits[::-1]).first().equals(splits(visits).first())
    assert not splits(visits, seed=2).first().equals(splits(visits).first())


def test_selection_and_undersampling(visits):
    cohort = cohort_of(visits)
    study = study_of(cohort, where="x > -1", group="status", classes=["Well", "ill"])
    assert len(study.cohort) == len(visits.query("x > -1 and status != 'rare'"))
    rows = balanced_training_rows(study, "status")
    smallest = study.part("train").labels("status").value_counts().min()
    assert set(rows) <= set(study.rows("train"))
    assert study.cohort.labels("status")[rows].value_counts().tolist() == [smallest] * 2
    with pytest.raises(InputError, match="at least 20 patients"):
        study_of(cohort, where="x > 3")
    with pytest.raises(InputError, match="Did you mean 'well'"):
        study_of(cohort, group="status", classes=["wel"])


def test_subsets_keep_the_split(visits):
    study = study_of(cohort_of(visits))
    subsets = find_subsets(study, Subsets(columns="status", min_share=0.05))
    assert list(subsets) == ["well", "ill"]
    assert_array_equal(
        take_subset(study, subsets["ill"]).split, study.split[visits.status == "ill"]
    )


def test_a_study_comes_back_from_disk(small, tmp_path):
    storage.save(Study(small, np.zeros(3, np.int8), 1), tmp_path)
    loaded = storage.load(Study, tmp_path).cohort
    assert loaded.spec.model_dump() == small.spec.model_dump()
    assert loaded.measurements.equals(small.measurements)
    assert_array_equal(evaluate("bad or seen > '2020-06-01'", loaded), [1, 1, NAN])


def test_a_later_period_is_the_test_set_and_nobody_is_on_both_sides():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"id": range(900), "person": rng.integers(500, size=900)})
    visits = visits.assign(year=rng.choice([2019, 2020, 2022, np.nan], 900), x=rng.normal(size=900))
    cohort, later = cohort_of(visits), Selection(split={"test_where": "year >= 2022"})
    study = select_study(cohort, later, Grouping(), 1)
    train, validation, test = (visits.loc[study.part(p).ids.astype(int)] for p in PARTS)
    assert test.equals(visits[visits["year"] == 2022])
    earlier = visits[(visits["year"] < 2022) & ~visits["person"].isin(test["person"])]
    assert pd.concat([train, validation]).sort_index().equals(earlier)
    assert not set(train["person"]) & set(validation["person"])
    assert validation["person"].nunique() == round(0.1 * earlier["person"].nunique())
    assert study.set_aside[0] == 900 - len(test) - len(earlier)
    assert feature_columns(study.cohort, None, [], []) == ["x"]
    with pytest.raises(InputError, match="at least 20 patients who meet it"):
        select_study(cohort, Selection(split={"test_where": "year > 2030"}), Grouping(), 1)
