"""Which file is the patients table, and what the other files are to it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import find, matching
from cohortatlas.errors import InputError
from cohortatlas.starter.survey import PERSON, Survey

Entry = dict[str, Any]
_AGE = r"age(.?(years|yrs|group|band|at.*))?|.*[\W_]age"
_SEX = r"(.*[\W_])?(sex|gender)"
_TIME = r"(.*[\W_])?(day|time|week|month|hour|doi|visit|t)"
_THING = r".*(name|test|variable|item|analyte|param(eter)?|label|code|measure(ment)?|lab)"
_VALUE = r".*(value|result|valuenum)|val"
_TEXT_CODE = r".*(drug|medication|med|code|procedure|diagnosis|condition|event)(.?name)?"


def guess_cohort(paths: Sequence[Path], encoding: str) -> Entry:
    """Guess a cohort's config entry from its files."""
    if len(paths) == 1 and paths[0].is_dir() and not any(paths[0].glob("*.parquet")):
        return {"meds" if (paths[0] / "data").is_dir() else "omop": str(paths[0])}
    files = [Survey(path, encoding) for path in paths]
    people = max(filter(_may_be_patients, files), key=_likeness_to_patients, default=None)
    cohort: Entry = {"patients": _patients(people, files)} if people else {}
    for file in files:
        if file is people:
            if file.systems and (own := cohort["patients"].get("id")):
                cohort["patients"]["ignore"] = list(file.systems)
                cohort.setdefault("events", []).extend(_events(file, {"id": own}))
            continue
        link = _link(file, people, cohort.get("patients", {}))
        if not _long_form(file) and (events := _events(file, link)):
            cohort.setdefault("events", []).extend(events)
        elif people and "id" in link and file.is_unique(link["id"]):
            clash = [n for n in matching(people.cells, file.cells) if n != link["id"]]
            join = file.source | link | ({"ignore": clash} if clash else {})
            cohort["patients"].setdefault("join", []).append(join)
        else:
            cohort.setdefault("measurements", []).append(_measurements(file, link))
    return cohort


def _may_be_patients(file: Survey) -> bool:
    if not file.ids:
        return not file.systems
    if file.is_unique(file.ids[0]):
        return len(file.cells) > 1 + len(file.systems)
    if file.systems or _long_form(file) or _events(file, {"id": file.ids[0]}):
        return False
    return any(map(file.is_unique, file.ids)) or not _time(file, file.ids[0])


def _likeness_to_patients(file: Survey) -> tuple[int, bool, int]:
    has_own_id = any(map(file.is_unique, file.ids))
    return len(file.named(f"{_AGE}|{_SEX}")[:2]), has_own_id, len(file.cells)


def _patients(file: Survey, files: Sequence[Survey]) -> Entry:
    unique = [name for name in file.ids if file.is_unique(name)]
    unique.sort(key=lambda name: -sum(bool(find(name, other.cells)) for other in files))
    repeated = [name for name in file.named(f"{PERSON}|id", file.ids) if name not in unique]
    is_per_person = bool(file.named(PERSON, unique))
    candidates = {
        "id": unique,
        "person": [] if is_per_person else [n for n in repeated if file.cells[n].given.all()],
        "age": [name for name in file.named(_AGE) if name not in file.dates],
        "sex": file.named(_SEX),
    }
    return file.source | {role: names[0] for role, names in candidates.items() if names}


def _link(file: Survey, people: Survey | None, patients: Entry) -> Entry:
    """The column whose values are the patients' ids; of several, the one named like theirs."""
    if people is None and file.ids:
        return {"id": file.ids[0]}
    for role in (role for role in ("id", "person") if role in patients):
        for name in [*matching([patients[role]], file.cells), *file.ids, *list(file.cells)[:1]]:
            if people and file.share_in(name, people.cells[patients[role]]) > 0.05:
                return {role: name}
    raise InputError(
        f"{file.source['path']}: no column seems to hold the patients' ids. Give the id column the "
        "same name in every file, such as patient_id, or leave this file out."
    )


def _events(file: Survey, link: Entry) -> list[Entry]:
    """A table for each family of code columns, such as DX1 to DX20."""
    families: dict[tuple[str, str], list[str]] = {}
    for name, system in file.systems.items():
        families.setdefault((re.sub(r"\d+$", "", name), system), []).append(name)
    others = [name for name in file.cells if name not in link.values() and name not in file.dates]
    if not families:
        names = others if len(others) == 1 else file.named(_TEXT_CODE, others)
        for name in [n for n in names if not file.is_numeric(n) or file.named(".*code", [n])][:1]:
            if not file.is_unique(*link.values()) and not file.named(f"{_AGE}|{_SEX}"):
                families[name, re.sub(r"\W+", "_", name.lower())] = [name]
    tables = []
    for (_, system), names in families.items():
        by_row = file.version_column if system.startswith("icd") else None
        kind = {"system_column": by_row} if by_row else {"system": system}
        tables.append(file.source | link | {"code": names if names[1:] else names[0]} | kind)
    return tables


def _long_form(file: Survey) -> Entry:
    values = file.named(_VALUE)
    things = [name for name in file.named(_THING) if name not in (*values, *file.ids)]
    if not (values and things) or len(file.cells) > 15:
        return {}
    units = file.named(r".*(units?|uom)")
    roles = {"name": things[0], "value": max(values, key=file.is_numeric)}
    return roles | ({"unit": units[0]} if units else {})


def _time(file: Survey, id_column: str) -> str | None:
    """Of the columns that may be times, the one that best tells a patient's rows apart."""

    def n_pairs(name: str) -> int:
        ids, times = (
            file.cells[n].spread(np.arange(len(file.cells[n].values))) for n in (id_column, name)
        )
        return len(pd.unique(ids * file.table.n_rows + times))

    names = [*file.dates, *filter(file.is_numeric, file.named(_TIME))]
    return max((name for name in names if name != id_column), key=n_pairs, default=None)


def _measurements(file: Survey, link: Entry) -> Entry:
    time = _time(file, *link.values())
    return file.source | link | ({"time": time} if time else {}) | _long_form(file)
