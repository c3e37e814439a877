import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from cohortatlas.cohort.features import feature_columns
from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients

FILES = {
    "p": """id,born,seen,died,left
a,1960-06-02,2020-06-01,,2021-06-01
b,1960-06-01,2020-06-01,2020-06-11,2021-06-01
c,1970-01-01,,,2021-06-01
d,1970-01-01,2020-06-01,2019-01-01,2021-06-01
e,1970-01-01,2020-06-01,,2020-07-01
""",
    "e": """id,code,day
a,E11,2020-05-01
a,J45,2015-01-01
a,I10,2020-06-01 15:00
a,I50,2020-09-09
a,I50,2020-06-21 09:00
b,N18,
c,E11,2020-01-01
e,I50,2020-08-01
""",
    "m": "id,day,sbp\na,2020-06-02,190\na,2020-05-30,120\na,2020-06-01 12:00,130\nb,2010-01-01,99\n",
}
COHORT = """
patients: {path: p.csv, id: id, birth_date: born}
events: {path: e.csv, id: id, code: code, system: icd10cm, date: day}
measurements: {path: m.csv, id: id, time: day}
index_date: seen
look_back_days: 365
follow_up_end: [left, died]
outcomes:
  failure: {codes: {icd10cm: I50}}
  death: {date: died, within_days: 100}
flags:
  ever_failure: {codes: {icd10cm: I50}}
  early_death: {where: "death and death_days < 30"}
"""


def test_the_future_is_never_a_predictor(read_noted, codes_by_id):
    cohort, notes = read_noted(COHORT, **FILES)
    assert codes_by_id(cohort) == {"a": ["icd10cm:E11", "icd10cm:I10"], "b": [], "e": []}
    assert list(cohort.codes.vocabulary.index) == ["icd10cm:E11", "icd10cm:I10"]
    assert cohort.measurements["sbp"].to_dict() == {(0, -2): 120, (0, 0): 130}
    assert not cohort.flag("ever_failure").any()
    assert feature_columns(cohort, None, [], []) == ["age", "sbp"]
    assert [tally.fates for tally in notes.tallies[:2]] == [
        {"no index date": 1, "follow-up ended before the index date": 1, "kept": 3},
        {"kept": 2, "patient left out": 1, "no date": 1, "after the index date": 3}
        | {"before the look-back window": 1},
    ]


def test_outcomes_and_ages(read):
    cohort = read(COHORT, **FILES)
    assert cohort.numbers(cohort.age_column).tolist() == [59, 60, 50]
    assert cohort.flag("failure").tolist() == [1, 0, 0]
    assert cohort.numbers("failure_days").tolist() == [20, 10, 30]
    assert cohort.flag("death").tolist() == cohort.flag("early_death").tolist() == [0, 1, 0]
    assert cohort.numbers("death_days").tolist() == [100, 10, 30]


def test_a_table_without_dates_cannot_slip_past_the_index_date(read):
    with pytest.raises(ValidationError, match=r"m\.csv needs its column of dates"):
        read(COHORT.replace(", time: day", ""), **FILES)
    with pytest.raises(InputError, match="not a date"):
        read(COHORT, **FILES | {"m": "id,day,sbp\na,3,120\n"})


def test_each_visit_sees_its_own_past(read, codes_by_id):
    rng = np.random.default_rng(0)

    def table(rows, people):
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), unit="D")
        return pd.DataFrame({"who": rng.integers(0, people, rows), "day": days})

    visits, events = table(40, 12), table(200, 14).assign(code=rng.integers(100, 130, 200))
    config = """
    patients: {path: p.csv, person: who}
    events: {path: e.csv, id: who, code: code, date: day}
    index_date: day
    look_back_days: 20
    accept_loss: 0.2
    """
    cohort = read(config, p=visits.to_csv(index=False), e=events.to_csv(index=False))
    for visit, found in zip(visits.itertuples(), codes_by_id(cohort).values(), strict=True):
        past = events[(events.who == visit.who) & (visit.day - events.day).dt.days.between(0, 20)]
        assert found == sorted({f"text:{code}" for code in past.code})


def test_long_measurements_equal_wide_ones(read):
    wide = "id,day,NA,culture\n1,2,140,\n1,1,135,positive\n2,1,,negative\n1,2,141,\n"
    long = pd.read_csv(pd.io.common.StringIO(wide), dtype=str).melt(["id", "day"])
    first = read("measurements: {path: m.csv, id: id, time: day}", m=wide)
    config = "measurements: {path: m.csv, id: id, time: day, name: variable, value: value}"
    second = read(config, m=long.to_csv(index=False))
    for cohort in (first, second):
        assert_array_equal(cohort.numbers("NA", "first"), [135, np.nan])
        assert_array_equal(cohort.numbers("NA", "last"), [141, np.nan])
        assert list(cohort.labels("culture")) == ["positive", "negative"]
    assert first.measurements.index.equals(second.measurements.index)


def test_units_are_never_mixed_and_dates_become_days(read):
    config = "measurements: {path: m.csv, id: id, time: t, name: n, value: v, unit: u}"
    text = "id,t,n,v,u\n1,2020-01-05,weight,70,kg\n1,2020-01-02,Weight,150,lb\n"
    frame = read(config, m=text).measurements
    assert frame.stack().dropna().to_dict() == {
        (0, 0, "Weight (lb)"): 150,
        (0, 3, "weight (kg)"): 70,
    }


def test_joined_columns(read):
    config = "patients: {path: p.csv, id: id, join: {path: j.csv, id: key%s}}"
    files = {
        "p": "id,x\n1,5\n2,6\n",
        "j": "key,on,y\n2,2020-01-02,8\n2,2020-01-01,7\n3,2020-01-01,1\n",
    }
    assert_array_equal(read(config % ", latest: 'on'", **files).numbers("y"), [np.nan, 8])
    with pytest.raises(InputError, match="repeated"):
        read(config % "")


@pytest.mark.parametrize(
    ("times", "settings", "index"),
    [
        (["-30", "0", "0.25", "12"], "", "0"),
        (["-720:00", "00:00", "06:00", "288:00"], "", "0"),
        (["-30 days +00:00:00", "0 days 00:00:00", "0 days 06:00:00", "12 days 00:00:00"], "", "0"),
        (["70", "100", "100.25", "112"], "", "day"),
        (["-30", "0", "0.25", "12"], "days_since: index", "seen"),
        (["43801", "43831", "43832", "43843"], "days_since: 1899-12-30", "2020-01-01"),
    ],
)
def test_numbers_and_elapsed_times_go_wherever_dates_do(read, codes_by_id, times, settings, index):
    config = f"""
    patients: {{path: p.csv, id: id}}
    events: {{path: e.csv, id: id, code: c, date: t, {settings}}}
    measurements: {{path: e.csv, id: id, time: t, only: x, {settings}}}
    index_date: {index}
    outcomes: {{late: {{codes: {{text: d}}, within_days: 20}}}}
    """
    rows = "".join(f"1,{t},{c},{x}\n" for t, c, x in zip(times, "abcd", range(4), strict=True))
    cohort = read(config, p="id,day,seen\n1,100,2020-01-01\n", e=f"id,t,c,x\n{rows}")
    assert codes_by_id(cohort) == {"1": ["text:A", "text:B"]}
    assert cohort.measurements["x"].to_dict() == {(0, -30): 0, (0, 0): 1}
    assert cohort.numbers("late_days") == [12]


@pytest.mark.parametrize(("index", "settings"), [(0, ""), ("2020-01-01", "days_since: index")])
def test_follow_up_in_days(read, index, settings):
    config = f"""
    patients: {{path: p.csv, id: id, {settings}}}
    index_date: {index}
    follow_up_start: entry
    follow_up_end: exit
    outcomes: {{stroke: {{date: stroke_day}}}}
    """
    cohort = read(config, p="id,entry,exit,stroke_day,x\na,-5,400,30,2\nb,0,200,,3\nc,9,500,,4\n")
    assert (cohort.ids.tolist(), cohort.numbers("stroke_days").tolist()) == (["a", "b"], [30, 200])
    assert feature_columns(cohort, None, [], []) == ["x"]
    with pytest.raises(InputError, match="only 0 and 1"):
        read(config + "death: died", p="id,entry,exit,stroke_day,died\na,-5,40,3,1\nb,-2,20,,0\n")


@pytest.mark.parametrize("columns", ["code: dx*, date: on*", "code: [dx2, dx1], date: [on2, on1]"])
def test_wide_codes_each_with_its_own_date(read, codes_by_id, columns):
    config = f"patients: {{path: e.csv, id: id}}\nevents: {{path: e.csv, id: id, {columns}}}"
    text = "id,dx1,dx2,on2,on1\n1,a,b,2021-01-01,2019-01-01\n2,c,d,2019-01-01,2021-01-01\n3,,,,\n"
    cohort = read(config + "\nindex_date: 2020-01-01", e=text)
    assert codes_by_id(cohort) == {"1": ["text:A"], "2": ["text:D"], "3": []}


def test_any_table_takes_a_where(read_noted, codes_by_id):
    config = """
    patients:
      path: p.csv
      id: id
      where: "visit == 1 and site != '02'"
      join: {path: j.csv, id: id, where: "taken < '2020-01-01'", only: y}
    events: {path: e.csv, id: id, code: c, system: icd10cm, where: "kind == 'final'"}
    measurements: {path: m.csv, id: id, where: valid, only: x}
    """
    cohort, notes = read_noted(
        config,
        p="id,visit,site\na,1,01\na,2,01\nb,1,02\nc,1,01\n",
        j="id,taken,y\na,2019-01-01,5\na,2021-01-01,6\n",
        e="id,c,kind\na,I10,final\na,maybe,working\nb,J45,final\nc,E11,Final\n",
        m="id,x,valid\na,2,yes\na,error,no\n",
    )
    assert codes_by_id(cohort) == {"a": ["icd10cm:I10"], "c": ["icd10cm:E11"]}
    assert_array_equal([cohort.numbers("x"), cohort.numbers("y")], [[2, np.nan], [5, np.nan]])
    assert [sum(tally.fates.values()) for tally in notes.tallies] == [2, 4, 4, 2]
    assert not any(tally.lost for tally in notes.tallies)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("sex == 'F'", 18),
        ("pain >= 'mild'", 18),
        ("consent", 24),
        ("egfr < 60", 12),
        ("sbp < 125", 12),
        ("sbp == -9", 6),
        ("missing(again)", 24),
    ],
)
def test_a_tables_where_reads_cells_as_the_table_does(read, condition, expected):
    rows = ["F,none,1,>90,120,", "F,mild,1,55,-9,", "Female,bad,2,<15,130,1", "M,bad,1,70,124,"]
    rows = [*rows, "M,none,1,80,140,"] * 6
    text = "sex,pain,consent,egfr,sbp,again\n" + "\n".join(rows)
    settings = "sex: sex, order: {pain: [none, mild, bad]}, yes_no: {consent: [1, 2]}"
    cohort = read(f'patients: {{path: p.csv, {settings}, where: "{condition}"}}', p=text)
    assert len(cohort) == expected


def test_ever_pairs_the_rows_of_two_tables_by_time(read):
    config = """
    measurements: [{path: a.csv, id: id, time: t}, {path: b.csv, id: id, time: t}]
    flags:
      both: {where: ever(shock and lactate > 2)}
      either: {where: ever(shock or lactate > 2)}
    """
    shock = "id,t,shock\n1,1,1\n1,2,0\n2,1,1\n2,2,0\n3,1,0\n"
    lactate = "id,t,lactate\n1,1,1\n1,1,4\n2,1,1\n2,2,5\n3,1,1\n"
    cohort = read(config, a=shock, b=lactate)
    assert (cohort.flag("both").tolist(), cohort.flag("either").tolist()) == ([1, 0, 0], [1, 1, 0])


DATED = """
patients: {path: p.csv, id: id}
events: {path: e.csv, id: id, code: code, date: day, %s}
index_date: 2020-03-02
"""


@pytest.mark.parametrize(
    ("real", "blank"),
    [
        *(("2019-05-06", day) for day in ("1900-01-01", "1899-12-30", "1753-01-01", "0001-01-01")),
        *(("2019-05-06", day) for day in ("9999-12-31", "1970-01-01", "1969-12-31 19:00")),
        ("5/16/2019", "1/1/1900 12:00:00 AM"),
        ("20190506", "99991231"),
    ],
)
def test_a_placeholder_is_a_blank_date(read_noted, codes_by_id, real, blank):
    events = f"id,code,day\na,A,{real}\na,B,{real}\na,C,{blank}\n"
    cohort, notes = read_noted(DATED % "", p="id,x\na,5\n", e=events)
    assert codes_by_id(cohort) == {"a": ["text:A", "text:B"]}
    assert notes.tallies[-1].fates["no date"] == 1


def test_real_dates_and_saved_models_keep_such_days(read):
    events = "id,code,day\na,A,1970-01-01\na,B,1972-03-04\na,C,1900-01-01\n"
    assert len(read(DATED % "", p="id,x\na,5\n", e=events).codes.vocabulary) == 2
    assert len(read(DATED % "edition: 2").codes.vocabulary) == 3


def test_placeholders_among_births_deaths_and_ends_of_follow_up(read):
    config = """
    patients: {path: p.csv, id: id, birth_date: born}
    index_date: 2020-01-01
    follow_up_end: left
    outcomes: {death: {date: died, within_days: 365}}
    """
    rows = "id,born,died,left\na,1720-03-04,1900-01-01,9999-12-31\nb,1900-01-01,9999-12-31,2020-01-31\n"
    cohort = read(config, p=rows)
    assert_array_equal(cohort.numbers("age"), [90, np.nan])
    assert cohort.numbers("death_days").tolist() == [365, 30]


def test_years_are_refused_with_a_remedy_that_works(read, codes_by_id):
    with pytest.raises(InputError, match=r"holds years.*`recode`"):
        read(DATED % "", p="id,x\na,5\n", e="id,code,day\na,A,2018\na,B,2020\n")
    cohort = read(DATED % "recode: {day: {2018: '2018-12-31', 2020: '2020-12-31'}}")
    assert codes_by_id(cohort) == {"a": ["text:A"]}


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("band >= 40", "bc"),
        ("band == '40-49'", "b"),
        ("not tick", "bc"),
        ("tick", "a"),
        ("missing(tick)", "bc"),
        ("adm_date >= '2017-10-01'", "c"),
        ("adm_date > 43000", "bc"),
    ],
)
def test_a_tables_where_reads_cells_as_flags_do(read, tmp_path, condition, ids):
    rows = "id,band,tick,adm_date\na,20-29,X,43000\nb,40-49,,43001\nc,85+,,43040\n"
    cohort = read(f'patients: {{path: p.csv, id: id, age: band, where: "{condition}"}}', p=rows)
    assert "".join(cohort.ids) == ids
    (again,) = read_new_patients(cohort.spec, tmp_path / "p.csv", wanted=["band", "adm_date"])
    assert "".join(again.ids[~np.any([*again.doubts.values()], axis=0)]) == ids


@pytest.mark.parametrize(
    ("index", "same", "later"), [("2020-01-10", "2020-01-10 15:00", "2020-01-11"), (0, 0, 0.5)]
)
def test_a_join_brings_no_feature_from_after_the_index(read, index, same, later):
    config = "patients: {path: p.csv, id: id, join: {path: j.csv, id: id, latest: t%s}}\n"
    config += f"index_date: {index}"
    rows = f"id,t,bmi\n1,{same},20\n2,{same},21\n"
    assert read(config % "", p="id,x\n1,5\n2,6\n", j=rows).numbers("bmi").tolist() == [20, 21]
    with pytest.raises(InputError, match=r"after their index date.*never_features: \[bmi\]"):
        read(config % "", j=f"{rows}2,{later},30\n")
    assert read(config % ", never_features: [bmi]").numbers("bmi").tolist() == [20, 30]


def test_serial_dates_do_not_pass_for_a_late_onset(read):
    config = "patients: {path: p.csv, id: id%s}\nmeasurements: {path: m.csv, id: id, time: t}"
    files = {"p": "id,began\n1,43833\n2,43840\n", "m": "id,t,x\n1,2020-01-01,5\n2,2020-01-01,6\n"}
    with pytest.raises(InputError, match="days_since"):
        read(config % "", **files).earliest("began")
    mended = read(config % ", types: {began: date}, days_since: 1899-12-30")
    assert mended.earliest("began").tolist() == [2, 9]
