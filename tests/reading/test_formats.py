"""What files of other programs mean by their cells, against the values that were put in."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files import delimited, r_files
from cohortatlas.io.files.quotes import blocks_of


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("block", [300, 2**20])
def test_a_stray_quote_swallows_no_rows(read, monkeypatch, separator, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    notes = {7: '"sharp pain', 60: 'cut 2" long', 90: '"said so', 93: 'needle 1"', 119: '"last'}
    rows = [separator.join([str(n), notes.get(n, "plain"), "J45"]) for n in range(120)]
    text = "\n".join([separator.join(["id", "note", "code"]), *rows])
    assert len(read("events: {path: e.csv, id: id, code: code}", e=text)) == 120


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text('ab ",\n', max_size=6), min_size=1, max_size=40), st.integers(20, 200))
def test_proper_quoting_is_left_alone_and_blocks_hold_whole_rows(notes, size):
    frame = pd.DataFrame({"id": range(len(notes)), "note": notes, "x": 1, "y": 2})
    text = frame.to_csv(index=False).encode()
    blocks = [bytes(block) for block in blocks_of(io.BytesIO(text), size, 1, ",", 4)]
    assert b"".join(blocks) == text.partition(b"\n")[2]
    assert all(block.count(b'"') % 2 == 0 for block in blocks)


def test_a_folder_with_a_file_for_each_patient(read, tmp_path):
    (folder := tmp_path / "stays").mkdir()
    (folder / "p01.psv").write_text("hour|hr\n1|80\n2|90\n")
    (folder / "p02.psv").write_text("hour|hr|temp\n1|70|37.5\n")
    (folder / "README.txt").write_text("Two stays.")
    config = "measurements: {path: stays, id: stay, time: hour, types: {hr: number}}"
    cohort = read(config)
    assert (cohort.ids.tolist(), cohort.numbers("hr").tolist()) == (["p01", "p02"], [85, 70])
    assert_array_equal(cohort.numbers("temp"), [np.nan, 37.5])
    (folder / "p02.psv").write_text("hour|hr\n1|70\n2|fast\n")
    with pytest.raises(InputError, match=r"p02\.psv, column 'hr', row 3"):
        read(config)


def test_stata_floats_and_dates(read, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "hba1c": np.float32([5.7, 5.6])})
    frame.to_stata(tmp_path / "p.dta", write_index=False)
    assert evaluate("hba1c >= 5.7", read("patients: {path: p.dta}")).tolist() == [1, 0]
    assert evaluate("hba1c >= 5.7", read("patients: {path: p.dta, edition: 1}")).tolist() == [0, 0]
    frame = pd.DataFrame({"a": [21915.0], "b": [720.0], "c": [21915 * 864e5]})
    formats = {"a": "%tdCCYY-NN-DD", "b": "%tm", "c": "%tcDDmonCCYY_HH:MM"}
    pyreadstat.write_dta(frame, tmp_path / "p.dta", variable_format=formats)
    assert set(read("patients: {path: p.dta}").table.iloc[0]) == {pd.Timestamp("2020-01-01")}


@pytest.mark.parametrize("length", [3, 4, 5, 6, 7])
@pytest.mark.parametrize("cut_before_export", [False, True])
def test_short_sas_numbers_are_read_as_they_were_entered(read, tmp_path, length, cut_before_export):
    drawn = np.random.default_rng(length).integers(-999, 1000, (4, 200))
    decimals = (drawn / [[1], [10], [100], [10_000]]).ravel()
    entered = np.r_[5.7, 5.6, 0, 8189, 4095.5, np.nan, decimals]
    stored = entered
    if cut_before_export:
        spare = 8 * (8 - length)
        stored = (entered.view(np.int64) >> spare << spare).view(float)
    path = tmp_path / "p.xpt"
    frame = pd.DataFrame({"x": stored, "n": 1.0})
    pyreadstat.write_xport(frame, str(path), file_format_version=5)
    # The writer has no lengths, so x's length, n's offset and each row are shortened here.
    data = bytearray(path.read_bytes())
    x, rows = (data.index(mark) // 80 * 80 + 80 for mark in (b"NAMESTR HEADER", b"OBS     HEADER"))
    data[x + 5] = data[x + 140 + 87] = length
    cells = np.frombuffer(bytes(data), np.uint8, 16 * len(stored), rows).reshape(-1, 16)
    body = np.delete(cells, range(length, 8), axis=1).tobytes()
    path.write_bytes(data[:rows] + body + b" " * (-len(body) % 80))
    assert 5.69 < pd.read_sas(path)["x"][0] < 5.7

    cohort = read("patients: {path: p.xpt, not_missing: [999, -999, 99, -99, -9, -1]}")
    assert evaluate("x >= 5.7", cohort)[:2].tolist() == [1, 0]
    assert_array_equal(cohort.numbers("x"), entered)
    assert read("patients: {path: p.xpt, edition: 1}").numbers("x")[0] < 5.7


def test_labels_make_categories_in_order_but_leave_a_scale_its_numbers(read, tmp_path):
    pain, grade = np.arange(30.0) % 10, np.arange(30.0) % 3
    frame = pd.DataFrame({"pain": pain, "grade": grade, "sbp": [999.0, *range(111, 140)]})
    labels = {
        "pain": {0: "no pain", 9: "worst"},
        "grade": {0: "low", 1: "medium", 2: "high"},
        "sbp": {999: "Refused"},
    }
    pyreadstat.write_sav(frame, tmp_path / "p.sav", variable_value_labels=labels)
    cohort = read("patients: {path: p.sav, missing: {sbp: Refused}}")
    assert_array_equal(cohort.numbers("pain"), pain)
    assert list(cohort.labels("grade").categories) == ["low", "medium", "high"]
    assert np.isnan(cohort.numbers("sbp")).tolist() == [True] + [False] * 29
    # Labels may as well be of races or sites, so their order is no ranking until the config says so.
    for setting, width in (("", 3), (", ranked: {grade: true}", 1)):
        cohort = read(f"patients: {{path: p.sav{setting}}}")
        assert Coding.fit(cohort, ["grade"]).with_ranks(cohort).matrix(cohort).shape == (30, width)


def test_ordered_categories(read, tmp_path):
    levels = ["none", "mild", "severe"]
    column = pd.Categorical(["severe", "none", "mild", None], levels, ordered=True)
    pd.DataFrame({"id": range(4), "pain": column}).to_parquet(tmp_path / "p.parquet")
    declared = f"patients: {{path: p.csv, id: id, order: {{pain: {levels}}}}}"
    text = "id,pain\n0,severe\n1,none\n2,Mild\n3,\n"
    for cohort in (read("patients: {path: p.parquet, id: id}"), read(declared, p=text)):
        assert [label.lower() for label in cohort.labels("pain").categories] == levels
        assert_array_equal(evaluate("pain >= 'mild'", cohort), [1, 0, 1, np.nan])
        ranks = Coding.fit(cohort, ["pain"]).with_ranks(cohort).matrix(cohort)
        assert_array_equal(ranks[:, 0], [2, 0, 1, np.nan])
    with pytest.raises(InputError, match="'awful' is not in its `order`"):
        read(declared, p=text + "4,awful\n")


def test_a_column_of_lists_holds_codes(read, codes_by_id, tmp_path):
    table = pa.table({"id": [1, 2, 3], "code": [["I10", "E11.9"], [], None]})
    pyarrow.parquet.write_table(table, tmp_path / "e.parquet")
    cohort = read("events: {path: e.parquet, id: id, code: code, system: icd10cm}")
    assert codes_by_id(cohort) == {"1": ["icd10cm:E11", "icd10cm:I10"], "2": [], "3": []}


def test_rs_classes_of_column():
    whole = np.array([10_000_000_001, np.iinfo(np.int64).min])
    assert r_files._integer64(whole.view(float), {}).tolist() == [10_000_000_001, pd.NA]
    declared = r_files._haven_labelled(
        np.array([120.0, 999, -8]), {"na_values": [999], "na_range": [-9, -1]}
    )
    assert declared.values.count() == 1
    parts = {"year": [120], "mon": [1], "mday": [29], "hour": [7], "min": [5], "sec": [0]}
    assert r_files._from_calendar_parts(parts, {}) == np.datetime64("2020-02-29T07:05")


@pytest.mark.parametrize("zone", ["Europe/Madrid", "America/Chicago", "Australia/Sydney", "UTC"])
def test_rs_local_dates_keep_their_day(zone):
    def read_back(clock, **settings):
        seconds = clock.tz_localize(zone).as_unit("s").asi8
        return r_files._clock_times(seconds, {}, TableSpec(path="", **settings))

    days = pd.DatetimeIndex(["2020-01-01", "2020-07-01"])
    assert_array_equal(read_back(days), days)
    times = days + pd.to_timedelta(["05:00:00", "13:30:00"])
    assert_array_equal(read_back(times, time_zone=zone), times)


@pytest.mark.parametrize(
    "kind", ["dta", "parquet", "sav", "xpt", "%r", "%.15g", "%.9g", "%.8g", ","]
)
def test_single_precision_is_read_as_it_was_entered(read, tmp_path, kind):
    entered = np.r_[5.7, 99.9, 0.07, -36.6, np.arange(1, 400) / 10, 1234.56]
    # The last values were never single, as when two exports are stacked.
    exact = [5.7, 0.1234567891, 2 / 3, 16777216, np.nan]
    frame = pd.DataFrame({"x": np.r_[entered.astype(np.float32), exact], "n": 1})
    path = tmp_path / f"p.{kind if kind.isalpha() else 'csv'}"
    if kind in ("sav", "xpt"):
        {"sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}[kind](frame, str(path))
    elif kind.isalpha():
        {"dta": frame.to_stata, "parquet": frame.to_parquet}[kind](path)
    else:
        written = [(kind.strip(",") or "%r") % x for x in frame["x"][: len(entered)].tolist()]
        cells = [
            cell.replace(".", "," if kind == "," else ".") for cell in [*written, *map(str, exact)]
        ]
        path.write_text("x;n\n" + "".join(f"{cell};1\n" for cell in cells))
    config = f"patients: {{path: {path.name}, missing: [99.9], not_missing: [16777216]}}\n"
    cohort = read(config + "flags: {high: {where: x >= 5.7}}")
    assert cohort.flag("high")[0] == 1
    expected = np.r_[np.where(entered == 99.9, np.nan, entered), exact]
    np.testing.assert_array_equal(cohort.numbers("x"), expected)


def test_a_missing_decimal_is_found_however_it_is_written(column):
    cells = column(["36,6", "99,9", "99,90", "9,99"], "missing: [99.9]", ";")
    assert_array_equal(cells, [36.6, np.nan, np.nan, 9.99])
    assert_array_equal(column(["36.60", "99.90"], "missing: [99.9]"), [36.6, np.nan])
