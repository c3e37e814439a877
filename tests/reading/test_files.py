import gzip
import lzma
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

from cohortatlas.errors import InputError
from cohortatlas.io.files import delimited

CLEAN = "id,age,sex,crp\n007,31,F,1.5\n7,45,M,\n12,60,F,1200.25\n"
PATIENTS = "patients: {path: p.csv, id: id, age: age, sex: sex}"
SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200.25", "1.200,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Extract, 3 May\n\n" + CLEAN,
    "padded title": "Extract,by,the,clinic\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padding and case": CLEAN.replace("id,age,sex", " ID,Age ,SEX").replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator in rows only": CLEAN.replace("\n", ",\n").replace("crp,", "crp"),
    "repeated header": CLEAN.replace("\n12", "\nid,age,sex,crp\n12"),
    "database footer": CLEAN + "(3 rows)\n",
    "total": CLEAN + "Total,136,,1201.75\n\n",
    "header in words": CLEAN.replace("id,", "I.D.,"),
    "notes below": CLEAN + "\nSource: the clinic\nExported by hand,,,\n",
    "protected zeros": CLEAN.replace("007", '="007"'),
    "missing word": CLEAN.replace("M,\n", "M,NULL\n"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, way):
    cohort = read(PATIENTS, p=SAVED_AS[way])
    assert cohort.ids.tolist() == ["007", "7", "12"]
    assert cohort.numbers("age").tolist() == [31, 45, 60]
    np.testing.assert_array_equal(cohort.numbers("crp"), [1.5, np.nan, 1200.25])
    assert_frame_equal(cohort.table, read(PATIENTS, p=CLEAN).table)


@pytest.mark.parametrize("way", ["title", "empty rows", "semicolons and decimal commas"])
def test_the_header_is_found_without_any_named_column(read, way):
    cohort = read("patients: {path: p.csv}", p=SAVED_AS[way])
    assert (cohort.columns(), cohort.ids.tolist()) == (["id", "age", "sex", "crp"], ["1", "2", "3"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,age,sex\n", "no rows"),
        (CLEAN + "13,5\n", "row 5: it has 2 cells"),
        (CLEAN.replace("crp", "AGE"), "2 columns named 'age'"),
        (CLEAN.replace("sex", "sx"), "no column 'sex'. Did you mean 'sx'"),
        (CLEAN.replace("F", "é").encode("cp1252"), "encoding: cp1252"),
        (CLEAN.encode("utf-16"), "encoding: utf-16"),
        (CLEAN.replace("1.5", '"1,5'), "row 2: a quote"),
        (
            "Title\n\n" + CLEAN.replace("\n12", "\n\n,,,\n12").replace("1200.25", "#REF!"),
            "'crp', row 8",
        ),
        ("id,age,sex," + ",".join(f"c{n}" for n in range(20_000)), "the limit is 20,000"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(PATIENTS, p=text).numbers("crp")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_declared_encoding_is_used(read, encoding):
    cohort = read(
        f"patients: {{path: p.csv, encoding: {encoding}}}", p="a,b\né,1\n".encode(encoding)
    )
    assert cohort.table["a"].tolist() == ["é"]


def test_a_file_without_a_header_is_refused(read):
    with pytest.raises(InputError, match="Add a row of column names"):
        read("patients: {path: p.csv}", p="1,2.5,3\n4,5,6\n")


def test_blocks_join_up(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(3000), "x": rng.integers(0, 50_000, 3000)})
    frame["kind"] = rng.choice(["a", "b\nc"], 3000)
    frame.loc[1500:, "x"] %= 3
    text = frame.to_csv(index=False).replace("\n2000,", "\n\n2000,")
    cohort = read("patients: {path: p.csv, id: id}", p=text)
    assert cohort.numbers("x").tolist() == frame["x"].tolist()
    assert cohort.table["kind"].tolist() == frame["kind"].str.replace("\n", " ").tolist()


def _zipped(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("table.csv", frame.to_csv(index=False))


def _for_r(frame):
    """rdata writes no dates."""
    text = frame.select_dtypes(exclude="number").astype("str").astype("string[python]")
    return frame.assign(**text).astype(dict.fromkeys(frame.select_dtypes("int"), "int32"))


WRITERS = {
    "csv.gz": lambda f, p: p.write_bytes(gzip.compress(f.to_csv(index=False).encode())),
    "tsv.xz": lambda f, p: p.write_bytes(lzma.compress(f.to_csv(index=False, sep="\t").encode())),
    "zip": _zipped,
    "parquet": lambda f, p: f.to_parquet(p),
    "pq": lambda f, p: f.astype(dict.fromkeys({"crp"} & set(f), "float32")).to_parquet(p),
    "xlsx": lambda f, p: f.to_excel(p, index=False, startrow=2, startcol=1),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "rds": lambda f, p: rdata.write_rds(p, _for_r(f)),
    "RData": lambda f, p: rdata.write_rda(p, {"df": _for_r(f)}),
}
COHORT = """
patients: {path: p.END, id: id, sex: sex}
events: {path: e.END, id: id, code: code, system: icd9cm, date: day}
measurements: {path: m.END, id: id, time: day}
index_date: seen
"""


def _random_tables(seed):
    rng = np.random.default_rng(seed)
    ids = rng.choice(10**12, 30).astype(float)

    def days(n):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, n), unit="D")

    crp = np.where(rng.random(30) < 0.2, np.nan, rng.uniform(1, 99, 30).round(3))
    codes = rng.choice(["042", "0389", "25000", "V270", "E8490", "-9"], 90)
    return {
        "p": {"id": ids, "sex": rng.choice(["F", "M"], 30), "crp": crp, "seen": days(30)},
        "e": {"id": rng.choice(ids, 90), "code": codes, "day": days(90)},
        "m": {"id": rng.choice(ids, 60), "day": days(60), "plt": rng.integers(9, 400, 60)},
    }


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("seed", [1, 2])
def test_every_format_gives_the_same_cohort(read, tmp_path, codes_by_id, ending, seed):
    for name, columns in _random_tables(seed).items():
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
        WRITERS[ending](pd.DataFrame(columns), tmp_path / f"{name}.{ending}")
    plain, other = (read(COHORT.replace("END", end)) for end in ("csv", ending))
    assert len(plain.measurements) > 10
    assert codes_by_id(other) == codes_by_id(plain)
    assert_frame_equal(other.table, plain.table)
    assert_frame_equal(other.measurements, plain.measurements)


@pytest.mark.parametrize(
    "ending", ["parquet", "xlsx", "dta", "sav", "sas7bdat", "rds", "csv.gz", "zip"]
)
def test_a_file_of_another_format_is_refused(read, tmp_path, ending):
    (tmp_path / f"p.{ending}").write_text(CLEAN)
    with pytest.raises(InputError, match="Cannot read"):
        read(f"patients: {{path: p.{ending}}}")


def test_value_labels_are_read_unless_turned_off(read, tmp_path):
    labels = {"sex": {1: "male", 2: "female"}}
    frame = pd.DataFrame({"sex": [1, 2]})
    pyreadstat.write_sav(frame, tmp_path / "p.sav", variable_value_labels=labels)
    assert read("patients: {path: p.sav}").table["sex"].tolist() == ["male", "female"]
    assert read("patients: {path: p.sav, value_labels: false}").table["sex"].tolist() == [1, 2]


def test_sheets(read, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["id", "born", "x"], [1, date(2000, 2, 1), 1.5], [2, None, 2]):
        sheet.append(row)
    book.save(tmp_path / "p.xlsx")
    config = "patients: {path: p.xlsx, id: id, sheet: data, birth_date: born, age_at: 2020-01-31}"
    np.testing.assert_array_equal(read(config).numbers("age"), [19, np.nan])
    with pytest.raises(InputError, match="It has: Sheet, Data"):
        read("patients: {path: p.xlsx, sheet: other}")
    sheet["C5"] = "#DIV/0!"
    book.save(tmp_path / "p.xlsx")
    with pytest.raises(InputError, match="column 'x', row 5: '#DIV/0!'"):
        read(config).numbers("x")
