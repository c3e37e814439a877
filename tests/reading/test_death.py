import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.cohort.features import feature_columns

FILES = {
    "p": """id,gone,left
dies,2020-01-11,
falls_ill_then_dies,2020-03-01,
leaves_then_dies,2020-03-01,2020-01-21
dies_late,2020-12-01,
lives,,
had_it,,
had_it_long_ago,,
""",
    "e": """id,code,day
falls_ill_then_dies,I50,2020-01-06
had_it,I50,2020-01-01
had_it,I50,2020-02-01
had_it_long_ago,I50,2001-01-01
""",
}
COHORT = """
patients: {path: p.csv, id: id}
events: {path: e.csv, id: id, code: code, system: icd10cm, date: day}
index_date: 2020-01-01
look_back_days: 365
outcomes:
  failure: {codes: {icd10cm: I50}, within_days: 100}
  end: {date: gone, within_days: 100}
"""
DECLARED = COHORT + "follow_up_end: [left, 2021-01-01]\ndeath: gone"


def test_death_ends_follow_up_and_competes_with_other_outcomes(read):
    cohort = read(DECLARED, **FILES)
    assert_array_equal(cohort.numbers("failure_days"), [10, 5, 20, 100, 100, np.nan, np.nan])
    assert cohort.competing_deaths("failure", "failure_days").tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert cohort.take(np.array([3, 0])).competing_deaths("failure").tolist() == [0, 1]
    assert not cohort.competing_deaths("end", "end_days").any()


def test_the_living_are_followed_when_death_is_the_only_end(read):
    cohort = read(COHORT + "death: gone", **FILES)
    assert cohort.numbers("end_days").tolist() == [10, 60, 60, 100, 100, 100, 100]


@pytest.mark.parametrize(
    ("name", "is_death"),
    [("died_on", True), ("DateOfDeath", True), ("deadline", False), ("death_or_exit", False)],
)
def test_an_end_of_follow_up_that_is_named_for_death_competes(read, name, is_death):
    config = COHORT.replace("gone", name) + f"follow_up_end: [{name}, 2021-01-01]"
    cohort = read(config, **FILES | {"p": FILES["p"].replace("gone", name)})
    assert cohort.competing_deaths("failure")[0] == is_death


def test_prevalent_cases_are_left_out_and_counted_unless_recurrences_count(read_noted):
    cohort, notes = read_noted(DECLARED, **FILES)
    assert_array_equal(cohort.flag("failure")[-3:], [0, np.nan, np.nan])
    assert notes.tallies[-1].fates == {"had it by the index date": 2, "kept": 5}
    cohort, _ = read_noted(DECLARED.replace("I50},", "I50}, recurrences: true,"), **FILES)
    assert cohort.flag("failure")[-3:].tolist() == [0, 1, 0]


def test_without_dates_death_is_a_flag_and_never_a_feature(read):
    text = "id,stroke,months,died\n1,1,3,1\n2,0,4,1\n3,0,9,0\n"
    cohort = read("patients: {path: p.csv, id: id}\ndeath: died", p=text)
    assert cohort.competing_deaths("stroke", "months").tolist() == [0, 1, 0]
    assert "died" not in feature_columns(cohort, None, [], [])
