"""Which file is the patients table, and what the other files are to it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import find, key, matching, words_in
from cohortatlas.errors import InputError
from cohortatlas.io.cells.identifiers import CODE_HEADER
from cohortatlas.io.notes import source_key
from cohortatlas.starter.survey import PERSON, Survey

Entry = dict[str, Any]
_AGE = r"age(.?(years|yrs|group|band|at.*))?|.*[\W_]age"
_SEX = r"(.*[\W_])?(sex|gender)"
_TIME = r"(.*[\W_])?(day|time|week|month|hour|doi|visit|t)"
_DAYS = r"days?|time|.*offset|days?.(since|from).*"
_OUTCOME = (
    r"died|deaths?|dead|deceased|alive|mort\w*|expired?|outcomes?|follow ?up\w*|fu|futime|fustat"
    r"|surv(?!ey|eil)\w*|censor\w*|tte|(time|days|months|years) to|(os|pfs|dfs|rfs)( \w+)?"
    r"|permth|u?cod|dod|vital status|disposition|discharge\w*|re ?adm(i\w*)?|re ?hosp\w*|los"
    r"|length of stay|relapse\w*"
)
_EARLIER = r"\b(prior|previous|prev|past|history|hx|family|fam|father|mother|vaginal|nipple)\b"
_THING = r".*(name|test|variable|item|analyte|param(eter)?|label|code|measure(ment)?|lab)"
_VALUE = r".*(value|result|valuenum)|val"
_TEXT_CODE = r".*(drug|medication|med|code|procedure|diagnosis|condition|event)(.?name)?"


def guess_cohort(paths: Sequence[Path], encoding: str) -> tuple[Entry, list[str]]:
    """Guess a cohort's config entry from its files, and name the sheets that it leaves out."""
    if len(paths) == 1 and paths[0].is_dir():
        if (paths[0] / "data").is_dir():
            return {"meds": str(paths[0])}, []
        if any(key(path.name).startswith("person") for path in paths[0].iterdir()):
            return {"omop": str(paths[0])}, []
    files, unused = [Survey(path, encoding) for path in paths], []
    for path, file in zip(paths, list(files), strict=True):
        for sheet in file.table.sheets[1:]:
            try:
                files.append(Survey(path, encoding, sheet))
            except InputError:
                unused.append(source_key(path, sheet))
    people = max(filter(_may_be_patients, files), key=_likeness_to_patients, default=None)
    cohort: Entry = {"patients": _patients(people, files)} if people else {}
    for file in files:
        if file is people:
            if file.systems and (own := cohort["patients"].get("id")):
                cohort["patients"]["ignore"] = list(file.systems)
                cohort.setdefault("events", []).extend(_events(file, {"id": own}, False))
            continue
        link = _link(file, people, cohort.get("patients", {}))
        is_more_patients = people and people.cells.keys() == file.cells.keys()
        if "sheet" in file.source and (is_more_patients or not link):
            unused.append(source_key(file.source["path"], file.source["sheet"]))
            continue
        if not link:
            raise InputError(
                f"{file.source['path']}: no column seems to hold the patients' ids. Give the id "
                "column the same name in every file, such as patient_id, or leave this file out."
            )
        if not _long_form(file) and (events := _events(file, link)):
            cohort.setdefault("events", []).extend(events)
        elif people and "id" in link and file.is_unique(link["id"]):
            clash = [n for n in matching(people.cells, file.cells) if n != link["id"]]
            join = file.source | link | ({"ignore": clash} if clash else {}) | _columns(file)
            cohort["patients"].setdefault("join", []).append(join)
        else:
            cohort.setdefault("measurements", []).append(_measurements(file, link))
    return cohort, unused


def _columns(file: Survey, roles: Sequence[str] = ()) -> Entry:
    """Return the settings that keep outcomes out of the features, and make codes categories."""
    words = {name: words_in(name) for name in file.cells if name not in (*roles, *file.dates)}
    outcomes = [name for name in words if is_outcome(name)]
    # R's tables of survival have just these two.
    if len(pair := file.named("time|status|event", words)) > 1 and file.named("time", pair):
        outcomes += [name for name in pair if name not in outcomes]
    coded = [n for n in words if CODE_HEADER.fullmatch(words[n]) and file.n_distinct(n) <= 200]
    settings = {
        "never_features": outcomes,
        "types": dict.fromkeys(coded, "category"),
    }
    return {setting: own for setting, own in settings.items() if own}


def is_outcome(name: str) -> bool:
    """Return whether a column's name suggests something known only after the patient was seen."""
    # A horizon is often joined on, as in `readm30` or `death90d`.
    words = re.sub(r"\d+", r" \g<0> ", words_in(name)).replace("  ", " ")
    return bool(re.search(rf"\b({_OUTCOME})\b", words)) and not re.search(_EARLIER, words)


def _may_be_patients(file: Survey) -> bool:
    if not file.ids:
        return not file.systems
    if file.named(r"(redcap.)?repeat.instance"):
        return True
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
    repeated = [
        name for name in file.named(f"{PERSON}|p?id|record.?id", file.ids) if name not in unique
    ]
    # A `hospital_number` may also number a few sites.
    repeated = [
        n
        for n in repeated
        if not file.named("hosp.*", [n]) or file.n_distinct(n) > file.table.n_rows / 20
    ]
    is_per_person = bool(file.named(PERSON, unique))
    candidates = {
        "id": unique,
        "person": [] if is_per_person else [n for n in repeated if file.cells[n].given.all()],
        "age": [name for name in file.named(_AGE) if name not in file.dates],
        "sex": file.named(_SEX),
    }
    roles = {role: names[0] for role, names in candidates.items() if names}
    return file.source | roles | _columns(file, [*roles.values(), *file.systems])


def _link(file: Survey, people: Survey | None, patients: Entry) -> Entry:
    """The column whose values are the patients' ids; of several, the one named like theirs."""
    if people is None and file.ids:
        return {"id": file.ids[0]}
    for role in (role for role in ("id", "person") if role in patients):
        for name in [*matching([patients[role]], file.cells), *file.ids, *list(file.cells)[:1]]:
            if people and file.share_in(name, people.cells[patients[role]]) > 0.05:
                return {role: name}
    return {}


def _events(file: Survey, link: Entry, is_own_file: bool = True) -> list[Entry]:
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
        kind: Entry = {"system_column": by_row} if by_row else {"system": system}
        if by_row and system in ("icd9proc", "icd10pcs"):
            versions = file.cells[by_row].values.drop_null().to_pylist()
            kind["systems"] = {
                v: "icd10pcs" if "10" in v or v == "0" else "icd9proc" for v in versions
            }
        kind |= _dates(file, names) if is_own_file else {}
        tables.append(file.source | link | {"code": names if names[1:] else names[0]} | kind)
    return tables


def _dates(file: Survey, codes: list[str]) -> Entry:
    """Return the column that says when each event was, or one for each column of codes."""
    days = filter(file.is_numeric, file.named(_DAYS))
    names = [
        n for n in (*file.dates, *days) if not file.named(".*(birth|dob|end|stop|supply).*", [n])
    ]
    if len(names) == len(codes) > 1:
        return {"date": names}
    return {"date": names[0]} if names else {}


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
