import numpy as np
import pandas as pd
import pytest

from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.study import Study
from cohortatlas.cohort.subsets import find_subsets
from cohortatlas.errors import InputError
from cohortatlas.settings.shared import Subsets

IDENTIFIERS = ["a", "b", "c", "d", "e", "f", "g", "patient_id"]


def people(n, visits, seed=0):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(20, 90, n), rng.choice(["F", "M"], n)
    frame = pd.DataFrame(
        {
            "who": np.arange(n),
            "a": [f"Jane Doe{k}" for k in range(n)],
            "b": [f"jane{k}@example.org" for k in range(n)],
            "c": rng.integers(4 * 10**9, 8 * 10**9, n),
            "d": np.where(rng.random(n) < 0.2, np.nan, 7_700_900_000 + rng.permutation(n)),
            "e": rng.integers(10_000, 100_000, n),
            "f": 3_100_000 + rng.choice(90_000, n, replace=False),
            "g": rng.integers(10**7, 10**8, n),
            "patient_id": [f"R{k}" for k in range(n)],
            "age": age,
            "sex": sex,
            "platelets": rng.normal(250_000, 70_000, n).round(),
            "flat_platelets": rng.integers(150_000, 450_000, n),
            "red_cells": rng.normal(4.7e6, 5e5, n).round(),
            "viral_load": (10 ** rng.normal(7, 1.5, n)).round(),
            "cost": rng.lognormal(10.3, 0.8, n).round(),
            "year": rng.integers(1990, 2024, n),
            "ward": rng.choice([f"W{k}" for k in range(14)], n),
            "stratum": [f"{s} {a // 10}0s" for s, a in zip(sex, age, strict=True)],
            "admission_type_id": rng.integers(1, 15, n),
        }
    )
    return frame.loc[frame.index.repeat(visits)].assign(row=np.arange(n * visits))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n", "visits", "roles"), [(801, 1, ""), (48, 25, "person: who"), (48, 25, "ignore: who")]
)
def test_identifiers_are_set_aside_and_measurements_are_not(read, n, visits, roles, seed):
    frame = people(n, visits, seed)
    config = f"patients: {{path: p.csv, id: row, age: age, sex: sex, {roles}}}"
    cohort = read(config, p=frame.to_csv(index=False))
    assert set(cohort.identifiers) - {"who"} == {"row", *IDENTIFIERS}
    assert set(IDENTIFIERS) <= set(cohort.spec.patients.never_features)
    others = set(frame) - {"who", "row", *IDENTIFIERS}
    assert set(feature_columns(cohort, None, [], [])) == others


@pytest.mark.parametrize(
    "config",
    [
        "patients: {path: p.csv, id: row, person: who, join: {path: w.csv, id: row}}",
        "patients: {path: p.csv, id: row, person: who}\nmeasurements: {path: w.csv, id: row}",
        "patients: {path: p.csv, id: row, person: who}\n"
        "measurements: {path: l.csv, id: row, name: variable, value: value}",
    ],
)
def test_identifiers_are_found_in_every_kind_of_table(read, config):
    frame = people(48, 5)
    wide = frame[["row", "a", "c", "platelets", "ward"]]
    files = {"p": frame[["row", "who"]], "w": wide, "l": wide.melt("row")}
    cohort = read(config, **{name: rows.to_csv(index=False) for name, rows in files.items()})
    assert cohort.identifiers == ["row", "who", "a", "c"]
    assert feature_columns(cohort, None, [], []) == ["platelets", "ward"]


def test_a_declared_identifier_is_used_but_makes_no_subsets(read):
    frame = people(48, 25)[["who", "a", "patient_id"]]
    frame["kind"] = np.where(frame["who"] < 19, "few", "many")
    text = frame.to_csv(index=False)
    cohort = read("patients: {path: p.csv, person: who, types: {a: category}}", p=text)
    assert feature_columns(cohort, None, [], []) == ["a", "kind"]
    assert "a" in cohort.identifiers
    study = Study(cohort, np.zeros(len(cohort), np.int8), 1)
    assert list(find_subsets(study, Subsets(columns="kind", min_share=0.01))) == ["many"]
    study = Study(read("patients: {path: p.csv}", p=text), study.split, 1)
    with pytest.raises(InputError, match="identify people"):
        find_subsets(study, Subsets(columns="patient_id", min_share=0.01))
