"""New patients read some at a time, against the same files read whole."""

import tempfile

import numpy as np
import pandas as pd
import pytest
import yaml

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io import parts
from cohortatlas.io.files import delimited
from cohortatlas.io.read import read_cohort

LINKED = """
events: {path: e.csv, person: who, code: code, system: icd9cm, dotted: true, date: day}
measurements:
  - {path: m.csv, id: id, time: day, name: test, value: result, types: {plt: number, hct: number}}
  - {path: w.csv, id: id, time: day, types: {temp: number}}
"""
VISITS = f"""
patients: {{path: p.csv, id: id, person: who, types: {{cost: number}}, join: {{path: j.csv, id: id}}}}
index_date: seen
accept_loss: 0.95
flags: {{sepsis: {{codes: {{icd9cm: "038"}}}}, low: {{where: "plt < 100"}}}}
{LINKED}"""
N = 40


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(parts, "PART_PATIENTS", 9)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 600)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    yield
    assert list((tmp_path / "scratch").iterdir()) == []


def tables_for(seed):
    """Records come in any order, some of strangers, and a person's visits lie far apart."""
    rng = np.random.default_rng(seed)

    def rows(size, **columns):
        days = np.datetime64("2020-01-01") + rng.integers(60, size=size)
        drawn = {name: rng.choice(values, size) for name, values in columns.items()}
        return pd.DataFrame(drawn | {"day": days.astype(str)}).astype(str)

    ids, persons = [f"v{n}" for n in range(N + 3)], [f"p{n}" for n in range(25)]
    patients = rows(N, who=persons[:22], cost=["1", "2.5", ""]).rename(columns={"day": "seen"})
    return {
        "p": patients.assign(id=ids[:N]),
        "j": pd.DataFrame({"id": rng.permutation(ids)[:30], "beds": rng.integers(9, size=30)}),
        "e": rows(200, who=persons, code=["38.9", "250.00", "401", "V27.0", "?"]),
        "m": rows(150, id=ids, test=["plt", "hct"], result=["80", "41.5", "200", ""]),
        "w": rows(60, id=ids, temp=["37", "38.5"]),
    }


def written(tables, folder, config=VISITS):
    for name, table in tables.items():
        lines = table.to_csv(index=False).splitlines()
        lines.insert(4, "," * (table.shape[1] - 1))
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return CohortSpec(**yaml.safe_load(config)).in_folder(folder)


def patient_by_patient(cohorts):
    for cohort in cohorts:
        for row in range(len(cohort)):
            one = cohort.take(np.array([row]))
            yield (
                one.identity.to_csv(),
                one.table.to_csv(float_format="%g"),
                list(one.codes.counts().index),
                one.measurements.sort_index(axis=1).to_csv(float_format="%g"),
            )


def assert_read_alike(spec):
    some = list(parts.read_in_parts(spec))
    assert len(some) >= 4
    assert list(patient_by_patient(some)) == list(patient_by_patient([read_cohort(spec)]))


@pytest.mark.parametrize(
    "config",
    [VISITS, LINKED, "patients: {path: p.csv, types: {cost: number}}"],
    ids=["visits", "no patients table", "no ids"],
)
def test_parts_hold_what_a_whole_read_does(config, tmp_path):
    assert_read_alike(written(tables_for(0), tmp_path, config))


def test_heavy_records_make_smaller_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 4_000)
    assert max(map(len, parts.read_in_parts(written(tables_for(1), tmp_path)))) <= 4


def test_one_cell_in_another_part_settles_how_a_column_is_written(tmp_path):
    tables = tables_for(2)
    tables["p"]["cost"] = ["1,020"] * (N - 1) + ["0,5"]
    tables["p"]["seen"] = ["01/02/2020"] * (N - 1) + ["01/31/2020"]
    tables["e"].loc[1:, "day"] = ""
    spec = written(tables, tmp_path)
    assert_read_alike(spec)
    first = list(parts.read_in_parts(spec))[1].table.iloc[0]
    assert (first["cost"], first["seen"]) == (1.02, pd.Timestamp("2020-01-02"))


@pytest.mark.parametrize(
    ("table", "rows", "column", "value"),
    [
        ("p", 37, "id", "v1"),
        ("p", 37, "id", ""),
        ("p", 37, "cost", "dear"),
        ("p", 37, "seen", "2020-02-30"),
        ("j", [2, 27], "id", "v20"),
        ("e", 170, ["who", "day"], ["1.2E+11", "2020-01-01"]),
        ("e", slice(None), "day", ""),
        ("m", 140, ["id", "day", "result"], ["v30", "2019-01-01", "#DIV/0!"]),
        ("w", 50, ["id", "day"], ["v30", "soon"]),
    ],
)
def test_a_mistake_is_named_as_in_a_whole_read(table, rows, column, value, tmp_path):
    tables = tables_for(3)
    tables[table].loc[rows, column] = value
    spec = written(tables, tmp_path)
    with pytest.raises(InputError) as whole:
        read_cohort(spec)
    with pytest.raises(InputError) as in_parts:
        list(parts.read_in_parts(spec))
    assert str(in_parts.value) == str(whole.value)


def test_a_patient_without_an_index_date_is_counted_from_the_top(tmp_path):
    tables = tables_for(4)
    tables["p"].loc[29, "seen"] = ""
    with pytest.raises(InputError, match="patient 30: no index date"):
        list(parts.read_in_parts(written(tables, tmp_path)))
