"""Reading a folder in the Medical Event Data Standard."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients

DEATH = "\nindex_date: 2020-01-01\noutcomes: {death: {date: death_date}}"


def test_meds(read, codes_by_id, tmp_path):
    rows = [
        (1, None, "GENDER//F", None),
        (1, "1950-03-01", "MEDS_BIRTH", None),
        (1, "2019-01-01", "DIAGNOSIS//ICD//9//25000", None),
        (1, "2019-12-31", "LAB//50912", 1.1),
        (1, "2020-03-01", "MEDS_DEATH", None),
        (2, None, "GENDER//M", None),
        (2, "1980-01-01", "MEDS_BIRTH", None),
        (2, "2019-01-01", "Admission//ED", None),
        (2, "2020-01-31", "ICD10CM/I50.9", None),
    ]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    frame = frame.astype({"time": "datetime64[us]", "numeric_value": "float32"})
    for folder, shard in zip(("data/train", "data/held_out"), (frame[:5], frame[5:]), strict=True):
        (tmp_path / folder).mkdir(parents=True)
        shard.to_parquet(tmp_path / folder / "0.parquet")
    (tmp_path / "metadata").mkdir()
    titles = {"description": ["Creatinine", "Emergency"], "code": ["LAB//50912", "Admission//ED"]}
    pd.DataFrame(titles).to_parquet(tmp_path / "metadata/codes.parquet")

    cohort = read("meds: ." + DEATH)
    assert codes_by_id(cohort) == {"1": ["icd9cm:250"], "2": ["meds:ADMISSION//ED"]}
    assert cohort.codes.vocabulary["title"].tolist() == ["Diabetes mellitus", "Emergency"]
    assert (list(cohort.labels("sex")), cohort.numbers("age").tolist()) == (["F", "M"], [69, 40])
    assert_array_equal(cohort.numbers("Creatinine"), [1.1, np.nan])
    assert cohort.numbers("death_days").tolist() == [60, 30]
    assert_array_equal(cohort.death_days, [60, np.nan])
    assert codes_by_id(read("meds: ."))["2"] == ["icd10cm:I50", "meds:ADMISSION//ED"]


def test_meds_as_real_exports_have_it(read, codes_by_id, tmp_path):
    rows = [
        (1, "1950-03-01", "MEDS_BIRTH//HOME", None, None),
        (1, "1950-03-01", "Gender/F", None, None),
        (1, "1950-03-01", "Race/5", None, None),
        (1, "2019-01-01", "PROCEDURE//ICD//9//4311", None, None),
        (1, "2019-01-01", "LAB//1//mg/L", 5, None),
        (1, "2019-01-01", "LAB//1//mg/dL", 0.5, "0.5"),
        (1, "2019-01-01", "BMI", None, "31.2"),
        (1, "2019-01-01", "CULTURE", None, "POS"),
        (1, "2020-03-01", "MEDS_DEATH//CARDIAC", None, None),
        (2, "1980-01-01", "MEDS_BIRTH", None, None),
        (2, "1980-01-01", "Race/2", None, None),
        (2, "2021-01-01", "ICD10CM/I50.9", None, None),
    ]
    frame = pd.DataFrame(
        rows, columns=["subject_id", "time", "code", "numeric_value", "text_value"]
    )
    for folder in ("data", "metadata"):
        (tmp_path / folder).mkdir()
    frame.astype({"time": "datetime64[us]", "numeric_value": "float32"}).to_parquet(
        tmp_path / "data/0.parquet"
    )
    codes = pd.DataFrame({"code": ["LAB//1//mg/L", "LAB//1//mg/dL"], "parent_codes": None})
    for titles in (codes, codes.assign(description="CRP")):
        titles.to_parquet(tmp_path / "metadata/codes.parquet")
        cohort = read("meds: ." + DEATH)
        assert sorted(cohort.measurements.select_dtypes("number").max()) == [0.5, 5, 31.2]
    assert cohort.table[["sex", "race", "age", "death_days"]].to_numpy().tolist() == [
        ["F", "Race/5", 69, 60]
    ]
    assert list(cohort.labels("CULTURE (result)")) == ["POS"]
    assert "icd9proc:4311" in codes_by_id(cohort)["1"]


def test_meds_codes_count_however_they_are_spelled_and_whatever_stands_beside_them(read, tmp_path):
    codes = ["ICD10:I21.9", "DX//ICD-10//I219", "ICD10GM/I21.9", "ICD10CM//I21.9//start"]
    day = pd.Timestamp("2020-01-01")
    rows = [(n, day, code, None, None) for n, code in enumerate(codes)]
    rows += [(4, None, "ICD10CM/I21.9", None, None), (5, day, "ICD10CM/I10", None, None)]
    rows += [(0, day, "RX//statin", 20, None), (1, day, "RX//statin", None, None)]
    rows += [(n, None, "GENDER", None, "FM"[n % 2]) for n in range(6)]
    rows += [(n, pd.Timestamp("1950-01-01"), "MEDS_BIRTH", None, None) for n in range(6)]
    (tmp_path / "data").mkdir()
    columns = ["subject_id", "time", "code", "numeric_value", "text_value"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "data/0.parquet")
    flags = "{mi: {codes: {icd10cm: [I21]}}, statin: {codes: {meds: [RX//statin]}}}"
    table = read(f"meds: .\nflags: {flags}").table
    assert table["mi"].tolist() == [True] * 5 + [False]
    assert table["statin"].tolist() == [True] * 2 + [False] * 4
    assert table["sex"].tolist() == list("FMFMFM")


def write_meds(folder, rows, parents=None):
    """Thirty subjects who are seen in 2019 and 2021, and these further rows."""
    usual = [("1950-01-01", "MEDS_BIRTH"), ("2019-01-01", "ICD10CM/I10"), ("2021-01-01", "VISIT")]
    rows = [*rows, *((n, *row) for n in range(30) for row in usual)]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code"])
    for name in ("data", "metadata"):
        (folder / name).mkdir()
    frame.astype({"time": "datetime64[us]"}).to_parquet(folder / "data/0.parquet")
    if parents:
        codes = pd.DataFrame(parents.items(), columns=["code", "parent_codes"])
        codes.to_parquet(folder / "metadata/codes.parquet")


def test_an_undated_meds_death_is_never_taken_for_survival(read_noted, tmp_path):
    write_meds(tmp_path, [(0, None, "MEDS_DEATH"), (1, "2021-01-01", "MEDS_DEATH")])
    with pytest.raises(InputError, match=r"1 of 2 deaths have no date.*accept_loss: 0\.5"):
        read_noted("meds: ." + DEATH)
    cohort, notes = read_noted("meds: .\naccept_loss: 0.5" + DEATH)
    assert (len(cohort), cohort.flag("death").sum()) == (29, 1)
    assert notes.tallies[0].fates["died on an unknown date"] == 1
    cohort, notes = read_noted("meds: .")
    assert cohort.flag("death_recorded").sum() == 2
    assert "death_recorded" in cohort.never_features
    assert "Some deaths have no date" in notes.cautions[0]


def test_a_flag_finds_meds_codes_through_their_parents(read, codes_by_id, tmp_path):
    codes = ["ICD10CM/I21.9", "DX//7", "DX//8", "DX//9"]
    parents = {"DX//7": ["SNOMED/1", "ICD10CM/I21.4"], "DX//8": ["DX//7"], "DX//9": None}
    write_meds(tmp_path, [(n, "2019-05-01", code) for n, code in enumerate(codes)], parents)
    cohort = read("meds: .\nflags: {mi: {codes: {icd10cm: I21}}}")
    assert cohort.flag("mi").tolist() == [1] * 3 + [0] * 27
    assert codes_by_id(cohort)["1"] == ["icd10cm:I10", "meds:DX//7", "meds:VISIT"]
    data = [tmp_path / "data"]
    (again,) = read_new_patients(cohort.spec, data[0], data, data)
    assert_array_equal(again.flag("mi"), cohort.flag("mi"))


def test_another_folder_is_refused(read):
    with pytest.raises(InputError, match="under data/"):
        read("meds: .")
