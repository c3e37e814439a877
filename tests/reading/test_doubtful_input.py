"""Input that could be taken two ways: a real value is never changed without good evidence."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.api import fit
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.training_profile import TrainingProfile
from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients
from cohortatlas.starter.roles import guess_cohort, is_outcome

PATIENTS = "patients: {path: p.csv, id: id}\n"
NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ([1, "unknown", "NA", 1], "missing: unknown", [1, NAN, NAN, 1]),
        (["x", "refused", "", "NA"], "missing: refused", [1, NAN, 0, NAN]),
        ([1, "", "NULL"], "yes_no: {x: [1, '']}", [1, 0, NAN]),
    ],
)
def test_only_a_blank_is_an_unticked_box(column, cells, settings, expected):
    assert_array_equal(column(cells, settings), expected)


WIDE = "events: {path: e.csv, id: id, system: icd10cm, code: %s, date: %s}\nindex_date: 2020-01-01"


@pytest.mark.parametrize("dates", ["'*_on'", "[second_on, first_on]"])
def test_wide_codes_find_their_dates_by_name(read, codes_by_id, tmp_path, dates):
    events = "id,first,second,second_on,first_on\n1,I10,J45,2021-02-02,2019-01-01\n"
    cohort = read(WIDE % ("[first, second]", dates), e=events)
    assert codes_by_id(cohort) == {"1": ["icd10cm:I10"]}
    (tmp_path / "new.csv").write_text("id,first,second_on,first_on\n1,I10,2021-02-02,2019-01-01\n")
    (new,) = read_new_patients(cohort.spec, None, [tmp_path / "new.csv"], index_date="2020-01-01")
    assert codes_by_id(new) == codes_by_id(cohort)


def test_dates_that_names_do_not_pair_must_be_listed(read, codes_by_id):
    events = "id,dx1,dx2,seen_on,left_on,date1\n1,I10,J45,2021-02-02,2019-01-01,2019-01-01\n"
    for dates in ("'*_on'", "'date*'"):
        with pytest.raises(InputError, match="in the same order"):
            read(WIDE % ("'dx*'", dates), e=events)
    assert codes_by_id(read(WIDE % ("'dx*'", "[seen_on, left_on]"))) == {"1": ["icd10cm:J45"]}


def test_redcap_keeps_values_of_both_kinds_of_row(read, tmp_path):
    text = "id,redcap_repeat_instrument,redcap_repeat_instance,site,sbp,hb\n"
    text += "1,,,a,,\n1,v,1,a,120,9\n2,,,b,110,\n2,v,1,b,140,\n"
    cohort = read(PATIENTS, p=text)
    for own in (cohort, *read_new_patients(cohort.spec, tmp_path / "p.csv")):
        assert list(own.table) == ["site"]
        assert_array_equal(own.numbers("sbp"), [120, 125])
        assert_array_equal(own.numbers("hb", "last"), [9, NAN])


@pytest.mark.parametrize("name", ["paid_to_date", "validated_cost", "candidate_score", "wbc_at"])
def test_amounts_are_not_dates(read, name):
    cohort = read(PATIENTS, p=f"id,{name}\n1,4000\n2,9000\n3,31000\n")
    assert cohort.numbers(name).tolist() == [4000, 9000, 31000]
    assert feature_columns(cohort, None, [], []) == [name]


@pytest.mark.parametrize("name", ["ADMDATE", "dischargedate", "DateOfVisit", "seen_on", "to_date"])
def test_serial_dates_still_are(column, name):
    assert column([43831, 43900], name=name)[0] == pd.Timestamp("2020-01-01")


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-7, -2, -1, 0, 1, 3], []),
        ([1, 2, 3, 5, 8, 14, 30, 99], []),
        ([*range(60, 99), *[99] * 40], []),
        ([25, 50, 75] * 3 + [88] * 30, []),
        ([120, -9, 130, -5], [-9, -5]),
        ([-7, -2, -1, 0, 1, 3, -999], [-999]),
        ([*range(80, 200), 340, 999], [999]),
        ([*np.geomspace(20, 450, 120).round(), 999], []),
        ([1, 2, 3, 4, 5, 98, 99], [98, 99]),
        ([30, 45, 60, 77, 88, 999], [999]),
        ([*range(18, 45), *[99] * 8], [99]),
        ([0, 1, 2, 3, -1] * 9 + [-9, -8, -7] * 2, [-1, -7, -8, -9]),
        ([*range(0, 30000, 1000), -9], [-9]),
    ],
)
def test_a_code_for_no_value_needs_evidence(column, values, codes):
    assert_array_equal(column(values), np.where(np.isin(values, codes), NAN, values))


def test_real_extremes_that_look_like_codes_are_kept(read):
    rng, columns = np.random.default_rng(0), {}
    for n in range(100):
        columns[f"stay{n}"] = np.append(np.ceil(rng.lognormal(1.5, 1, 99)).clip(max=96), 99)
        columns[f"change{n}"] = np.append(rng.normal(1, 2.5, 99).round().clip(-6), -7)
    cohort = read("patients: {path: p.csv}", p=pd.DataFrame(columns).to_csv(index=False))
    assert not cohort.table.isna().any(axis=None)


def test_a_folders_tables_are_read_or_refused(read, tmp_path):
    (folder := tmp_path / "dx").mkdir()
    for name, row in {"a.csv": 1, "a.csv.gz": 1, "b.csv": 2, "c.csv.gz": 3}.items():
        text = f"id,x\n{row},5\n".encode()
        (folder / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    assert read("patients: {path: dx, id: id}").ids.tolist() == ["1", "2", "3"]
    (folder / "a.csv.gz").unlink()
    (folder / "d.tsv").write_text("id\tx\n4\t5\n")
    with pytest.raises(InputError, match=r"\.tsv files would not be read"):
        read("patients: {path: dx, id: id}")
    assert len(read("patients: {path: dx/*, id: id}")) == 4


def test_midnight_among_times_of_day_is_not_the_whole_day(read, tmp_path):
    config = f"{PATIENTS}measurements: {{path: m.csv, id: id, time: t}}\nindex_date: seen"
    pulses = "id,t,hr\n1,2019-12-31 23:00,70\n1,2020-01-01 15:00,150\n"
    assert read(config, p="id,seen\n1,2020-01-01\n", m=pulses).numbers("hr", "max") == [150]
    cohort = read(config, p="id,seen\n1,2020-01-01 00:00\n2,2020-01-01 08:00\n")
    assert cohort.numbers("hr", "max")[0] == 70
    (tmp_path / "p.csv").write_text("id,seen\n1,2020-01-01 00:00\n")
    saved = CohortSpec.model_validate_json(cohort.spec.model_dump_json())
    for spec, highest in ((saved, 70), (saved.model_copy(update={"index_has_time": None}), 150)):
        (new,) = read_new_patients(spec, tmp_path / "p.csv", measurements=[tmp_path / "m.csv"])
        assert new.numbers("hr", "max") == [highest]


def test_patients_cut_from_an_events_file_are_marked(read):
    config = f"{PATIENTS}events: {{path: e.csv, id: id, code: code, system: icd10cm}}"

    def with_codes(count):
        events = "id,code\n" + "".join(f"{n},I10\n" for n in range(count))
        return read(config, p="id\n" + "".join(f"{n}\n" for n in range(200)), e=events)

    profile = TrainingProfile.of(with_codes(200), [])
    assert profile.doubts(with_codes(195)) == {}
    assert_array_equal(sum(profile.doubts(with_codes(110)).values()), np.arange(200) >= 110)


@pytest.mark.parametrize(("in_survivors", "is_named"), [(0, True), (0.04, False)])
def test_a_large_pure_category_gives_the_outcome_away(in_survivors, is_named):
    rng = np.random.default_rng(3)
    died = rng.random(600) < 0.3
    state = np.where(rng.random(600) < np.where(died, 0.6, in_survivors), "a", "b")
    frame = pd.DataFrame({"state": state, "end": np.where(died, "died", "lived")})
    result = fit(
        "guided_tree", {"patients": frame}, group="end", max_leaves=2, resamples=2, progress=False
    )
    assert ("gives away end: state" in str(result.summary["trust"])) == is_named


def test_omop_periods_that_adjoin_are_one_and_absent_ancestors_are_told(read_noted):
    cohort, notes = read_noted(
        "omop: .\nindex_date: 2015-01-01\noutcomes: {death: {date: death_date}}\n"
        "flags: {diabetes: {codes: {condition: '201820'}}}\nlabels: {age: Years}",
        person="person_id,gender_concept_id,year_of_birth\n1,8507,1950\n2,8532,1960\n",
        death="person_id,death_date\n1,2018-01-01\n2,2018-01-01\n",
        observation_period="person_id,observation_period_start_date,observation_period_end_date\n"
        "1,2016-06-01,2019-01-01\n1,2010-01-01,2016-01-01\n1,2016-01-02,2017-01-01\n"
        "2,2010-01-01,2016-01-01\n2,2016-01-03,2019-01-01\n",
        condition_occurrence="person_id,condition_concept_id,condition_start_date\n1,201820,2014-01-01\n",
    )
    assert cohort.flag("death").tolist() == [1, 0]
    assert cohort.numbers("death_days").tolist() == [1096, 365]
    assert any("CONCEPT_ANCESTOR" in caution for caution in notes.cautions)
    assert list(cohort.spec.labels) == ["age"]


@pytest.mark.parametrize(
    ("listed", "plain"), [("in [0]", "== 0"), ("not in [0]", "!= 0"), ("not in [1]", "!= 1")]
)
def test_a_list_of_one_value_means_what_the_value_does(read, listed, plain):
    flags = f"flags: {{a: {{where: 'shock {listed}'}}, b: {{where: 'shock {plain}'}}}}"
    days = "id,t,shock\n1,1,0\n1,2,1\n2,1,0\n3,1,1\n"
    cohort = read(f"measurements: {{path: m.csv, id: id, time: t}}\n{flags}", m=days)
    assert_array_equal(cohort.flag("a"), cohort.flag("b"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": {"agee": "Age"}}, "labels: .*Did you mean 'age'"),
        ({"measurements": {"path": "p.csv", "id": "id", "date": "age"}}, "Did you mean 'time'"),
        ({"age": "age"}, "belongs under `patients`"),
    ],
)
def test_mistakes_in_a_config_get_a_hint_that_helps(tmp_path, settings, message):
    (tmp_path / "p.csv").write_text("id,age,died\n1,50,0\n2,60,1\n")
    cohort = {"patients": {"path": "p.csv", "id": "id"}, "flags": {"old": {"where": "age > 55"}}}
    analyses = {"a": {"method": "guided_tree", "cohort": "c", "group": "died"}}
    config = {"data_folder": tmp_path, "analyses": analyses}
    parse_config(config | {"cohorts": {"c": cohort | {"labels": {"Old": "Over 55"}}}})
    with pytest.raises(InputError, match=message):
        parse_config(config | {"cohorts": {"c": cohort | settings}})


@pytest.mark.parametrize(("n_values", "person"), [(100, "hospital_number"), (4, None)])
def test_init_tells_hospital_numbers_from_codes_and_from_sites(tmp_path, n_values, person):
    rows = "".join(f"{20 + n % 50},H{n % n_values:05}\n" for n in range(300))
    (tmp_path / "p.csv").write_text(f"age,hospital_number\n{rows}")
    cohort, _ = guess_cohort([tmp_path / "p.csv"], "utf-8")
    assert cohort["patients"].get("person") == person


def test_a_data_frames_columns_may_be_numbered():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)))
    frame[2] = frame[0] > 0
    result = fit(
        "guided_tree", {"patients": frame}, group="2", max_leaves=2, resamples=2, progress=False
    )
    assert (
        result.model.apply(frame)["predicted"].astype(str).isin(["1", "true", "True"]) == frame[2]
    ).mean() > 0.9


@pytest.mark.parametrize("table", ["events: {code: x, system: icd10cm,", "measurements: {"])
def test_a_table_without_rows_is_not_taken_for_no_records(read, table):
    config = f"patients: {{path: p.csv, id: id}}\n{table} path: t.csv, id: id}}"
    with pytest.raises(InputError, match=r"t\.csv has no rows"):
        read(config, p="id\n1\n", t="id,x\n")


@pytest.mark.parametrize("other", ["007", "+7", "0x7", "1" * 20])
def test_ids_that_are_one_number_stay_apart(read, codes_by_id, other):
    config = "patients: {path: p.csv, id: id}\nevents: {path: e.csv, id: id, code: c, system: s}"
    cohort = read(config, p=f"id\n7\n{other}\n", e=f"id,c\n{other},a\n7,b\n")
    assert codes_by_id(cohort) == {"7": ["s:B"], other: ["s:A"]}


def test_arithmetic_meets_a_threshold_as_on_paper(read):
    text = "id,before,after\n" + "".join(f"{n},{n / 10},{(n + 3) / 10}\n" for n in range(40))
    flags = "flags: {rose: {where: after - before >= 0.3}, more: {where: after > before + 0.3}}"
    cohort = read(
        f"patients: {{path: p.csv, id: id, where: after - before == 0.3}}\n{flags}", p=text
    )
    assert (cohort.flag("rose").sum(), cohort.flag("more").sum()) == (40, 0)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["99,000", "99", "1,250.5"], [99_000, NAN, 1250.5]),
        (["99.000", "99,0", "1.250,5"], [99_000, NAN, 1250.5]),
        (["99,000", "0,250"], [NAN, 0.25]),
        (["99.000", "0.250"], [NAN, 0.25]),
    ],
)
def test_a_missing_code_is_not_found_in_its_thousands(column, cells, numbers):
    assert_array_equal(column(cells, "missing: [99]", ";"), numbers)


def test_seconds_do_not_pass_for_days(read):
    config = f"{PATIENTS}\nindex_date: seen\noutcomes: {{death: {{date: died, within_days: 30}}}}"
    with pytest.raises(InputError, match="too large to be days"):
        read(config, p="id,seen,died\n1,1583020801,1583120802\n2,1583030803,\n")


@pytest.mark.parametrize(
    ("system", "good", "bad"),
    [("icd10cm", "E84.9", "E849.0"), ("snomed", "44054006", "1.09911E+15")],
)
def test_what_only_looks_like_a_code_is_a_loss(read_noted, system, good, bad):
    config = f"events: {{path: e.csv, id: id, code: c, system: {system}}}"
    cohort, notes = read_noted(config, e=f"id,c\n1,{good}\n2,{good}\n3,{bad}\n")
    assert (cohort.codes.counts().tolist(), notes.malformed) == ([2], {"e.csv": {bad: 1}})


@pytest.mark.parametrize(
    "table",
    [
        "patients: {path: t.csv, %s}",
        "patients: {path: t.csv, id: id, %s}",
        PATIENTS + "events: {path: t.csv, id: id, code: c, %s}",
        "patients: {path: p.csv, id: id, join: {path: t.csv, id: id, %s}}",
    ],
)
def test_a_denial_does_not_silently_drop_blank_rows(read_noted, table):
    kinds = ["final", "out", ""] * 12
    files = {
        "t": "id,c,kind\n" + "".join(f"{n},a,{kind}\n" for n, kind in enumerate(kinds)),
        "p": "id,x\n" + "".join(f"{n},{n}\n" for n in range(36)),
    }

    def kept(where):
        tallies = read_noted(table % f'where: "{where}"', **files)[1].tallies
        return next(own.fates["kept"] for own in tallies if own.table == "t.csv")

    for denial in ("kind != 'out'", "kind not in ['out']", "not kind == 'out'"):
        with pytest.raises(InputError, match=r"12 of 24 entries.*or missing"):
            kept(denial)
        assert kept(f"{denial} or missing(kind)") == 24
        assert kept(f"{denial} and not missing(kind)") == 12
    assert kept("kind == 'final'") == 12


def test_redcaps_own_columns_are_no_default_features(read):
    rows = "1,a,120,2\n2,b,130,0\n"
    cohort = read(PATIENTS, p=f"id,redcap_event_name,sbp,follow_up_complete\n{rows}")
    assert set(cohort.table) - set(cohort.never_features) == {"sbp"}
    cohort = read(PATIENTS, p=f"id,arm,sbp,course_complete\n{rows}")
    assert "course_complete" not in cohort.never_features


@pytest.mark.parametrize(
    ("cells", "n_missing"),
    [
        ([1, 2] * 30 + [7, 9, 9], 3),
        ([1, 2, 3, 4, 5] * 25 + [9, 999], 2),
        ([0] * 60 + [1] * 30 + [2] * 12 + [3] * 4 + [7, 9], 0),
        ([*range(10)] * 30, 0),
    ],
)
def test_7_and_9_are_codes_only_beyond_a_scale_that_breaks_off(column, cells, n_missing):
    assert column(cells).isna().sum() == n_missing


def test_pressures_in_one_cell_are_no_categories_and_the_reader_is_told(read_noted):
    rows = "".join(f"{n},{110 + n % 20}/80,{n % 7}\n" for n in range(100))
    cohort, notes = read_noted(PATIENTS, p=f"id,bp,x\n{rows}")
    assert feature_columns(cohort, None, [], []) == ["x"]
    assert [(c.column, c.cells) for c in notes.changes if "120/80" in c.what] == [("bp", 100)]


@pytest.mark.parametrize(
    ("days", "is_real"),
    [([-30, -9, -3, -1], True), ([-9, 0, 1, 2], False), ([-30, *[-9] * 6, -3], False)],
)
def test_a_tables_code_for_no_value_spares_a_real_day(read, tmp_path, days, is_real):
    rows = "".join(f"1,{day},{-9 if day == -3 else 5},1\n" for day in days)
    config = "measurements: {path: m.csv, id: id, time: day, missing: [-9], accept_loss: 1}"
    cohort = read(config, m=f"id,day,v,w\n{rows}")
    assert (-9 in cohort.measurements.index.get_level_values("time")) == is_real
    assert cohort.measurements["v"].min() == 5
    if is_real:
        (tmp_path / "m.csv").write_text("id,day,v,w\n1,-9,4,1\n")
        (new,) = read_new_patients(cohort.spec, None, [], [tmp_path / "m.csv"])
        assert new.measurements.index.get_level_values("time").tolist() == [-9]


def test_an_outcome_is_known_with_its_horizon_joined_on():
    assert all(map(is_outcome, ["readm30", "READMIT_30D", "death90d", "died28", "rehosp1y"]))
    assert not any(map(is_outcome, ["readme", "prior_readm30", "hba1c", "spo2", "adm30"]))
