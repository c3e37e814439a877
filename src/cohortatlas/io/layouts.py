"""OMOP and MEDS datasets and REDCap exports, spelled out as the ordinary tables that they are."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from cohortatlas.cohort.code_systems import DIAGNOSES
from cohortatlas.cohort.names import matching, means_death, words_in
from cohortatlas.cohort.spec import CohortSpec, files_at
from cohortatlas.cohort.table_specs import DEATH_RECORDED, MeasurementsSpec, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.concepts import listed_parents
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table
from cohortatlas.io.tables.selection import REDCAP_REPEAT

_OMOP_EVENTS = {
    "condition_occurrence": ("condition", "condition_start_date"),
    "drug_exposure": ("drug", "drug_exposure_start_date"),
    "procedure_occurrence": ("procedure", "procedure_date"),
    "visit_occurrence": ("visit", "visit_start_date"),
}
# Extracts often leave these few concepts out of their CONCEPT table.
_OMOP_DEMOGRAPHICS = {
    "sex": {"8507": "M", "8532": "F", "8521": "Other", "8570": "Ambiguous"},
    "race": {
        "8515": "Asian",
        "8516": "Black or African American",
        "8527": "White",
        "8557": "Native Hawaiian or Other Pacific Islander",
        "8657": "American Indian or Alaska Native",
    },
    "ethnicity": {"38003563": "Hispanic or Latino", "38003564": "Not Hispanic or Latino"},
}
_OMOP_NAMES = {
    "gender_concept_id": "sex",
    "race_concept_id": "race",
    "ethnicity_concept_id": "ethnicity",
}
_OMOP_UNKNOWN = ["0", "8551", "8552"]
_OMOP_TABLES = {"person", "death", "observation_period", "measurement", *_OMOP_EVENTS}
_OMOP_TABLES |= {"concept", "concept_ancestor"}
_SHARD = re.compile(
    r"(?P<table>[a-z]+(?:_(?!part|shard|chunk)[a-z]+)*)"
    r"(?:[._-]?(?:part|shard|chunk)?[._-]?(?P<number>\d[\d_-]*(?:of[_-]\d+)?))?"
    r"(?:\.[a-z]\w*)*(?:[._](?P<piece>\d[\d_]*)(?:\.[a-z]\w*)*)?",
    re.IGNORECASE,
)


def with_layout(spec: CohortSpec) -> CohortSpec:
    """Return the spec with its column of deaths, and the tables of its OMOP or MEDS folder."""
    if not (folder := spec.omop or spec.meds):
        return spec if spec.death else spec.model_copy(update={"death": _evident_death(spec)})
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.", public=True)
    tables = _omop(folder, spec) if spec.omop else _meds(folder, spec)
    try:
        return CohortSpec(**spec.model_dump(exclude={"omop", "meds"}) | tables, labels=spec.labels)
    except ValidationError as error:
        raise InputError(
            f"{folder}: {error.errors()[0]['ctx']['error']}.",
            public=f"The settings of the cohort do not fit the tables in {folder.name}.",
        ) from None


def _evident_death(spec: CohortSpec) -> str | None:
    """Return the end of follow-up, or the outcome's date, whose name says that it is death.

    Taken for mere censoring, deaths would inflate every other outcome's risk.
    """
    named = [(end, end) for end in spec.follow_up_end]
    for name, outcome in spec.outcomes.items():
        named += [(name, outcome.date), (outcome.date, outcome.date)] if outcome.date else []
    for name, column in named:
        if means_death(str(name)):
            return column
    return None


def has_redcap_events(header: list[str]) -> bool:
    """Return whether a table is a longitudinal REDCap export, with a row for each event."""
    words = set(map(words_in, header))
    return "redcap event name" in words or {"event name", "record id"} <= words


def with_records_as_people(spec: CohortSpec, header: list[str]) -> CohortSpec | None:
    """Return the spec with a longitudinal REDCap export's records as persons, if it names none."""
    people = spec.patients
    if not people or people.person or not has_redcap_events(header):
        return None
    # REDCap puts the record's id first, whatever the project calls it.
    record = next((name for name in header if words_in(name) == "record id"), header[0])
    if matching([record], people.roles()) or words_in(record).startswith("redcap"):
        return None
    return spec.model_copy(update={"patients": people.model_copy(update={"person": record})})


def with_repeats_apart(spec: CohortSpec, table: Table) -> CohortSpec | None:
    """Return the spec with a REDCap export's repeating rows as measurements, if it has any."""
    people = spec.patients
    # With an id, the rows must be told apart even if `only` or `ignore` leaves the marks out.
    header = table.header if people and people.id else table.names
    marks = [name for name in header if REDCAP_REPEAT.fullmatch(words_in(name))]
    instance = next((name for name in marks if words_in(name).endswith("instance")), None)
    if not (people and instance) or not (link := people.id or people.person):
        return None
    if instance not in table.names:
        table = Table(Scan(people, also=[*spec.date_columns(), instance]))

    def is_filled(name: str) -> np.ndarray:
        cells = table.column(name)
        return cells.spread(cells.given)

    repeats = is_filled(instance)
    if repeats.all() or not repeats.any():
        return None
    # A `where` that looks at the repeating rows has already said what becomes of them.
    if any(is_filled(name)[repeats].any() for name in people.where_columns()):
        return None
    if spec.index_date and not spec.before_index:
        if people.where:
            return None
        raise InputError(
            f"{people.path} has REDCap's repeating rows, which need their dates. Give the patients "
            f'`where: "missing(`{instance}`)"`, and list the file under `measurements` too, with '
            "its `time` and the opposite `where`.",
            public=True,
        )
    fixed = [*marks, *matching([*people.roles(), *spec.date_columns(), "redcap_*"], table.names)]
    ids = table.raw(link).distinct()

    def adds_values(name: str) -> bool:
        """Return whether a repeating row says anything that its patient's own row does not."""
        pairs = pd.MultiIndex.from_arrays([ids.index, table.column(name).distinct().index])
        return not pairs[repeats & is_filled(name)].isin(pairs[~repeats]).all()

    repeated = [
        name for name in table.names if name not in fixed and is_filled(name)[repeats].any()
    ]
    moved = list(filter(adds_values, repeated))
    is_one_each = not pd.Series(ids.index)[~repeats].duplicated().any()
    roles = {"id": link, "person": None} if is_one_each and not people.id else {}
    where = f"missing(`{instance}`)"
    own = f"{where} and ({people.where})" if people.where else where
    update = {"where": own, "ignore": [*people.ignore, *marks, *moved], **roles}
    cells = people.model_dump(include=set(TableSpec.model_fields))
    # A value on the patient's own row is one more measurement.
    rows = None if any(is_filled(name)[~repeats].any() for name in moved) else f"not {where}"
    measured = MeasurementsSpec(**cells | {"id": link, "only": moved, "where": rows})
    return spec.model_copy(
        update={
            "patients": people.model_copy(update=update),
            "measurements": [*spec.measurements, measured],
        }
    )


def _omop_tables(folder: Path) -> dict[str, Path]:
    """Return each table's file, its folder, or the pattern of its numbered files."""
    shards: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir()):
        if found := _SHARD.fullmatch(path.name):
            # The same file in two formats counts once.
            shards.setdefault(found["table"].lower(), {})[
                found["number"] or found["piece"] or ""
            ] = path
    tables = {}
    for table in shards.keys() & _OMOP_TABLES:
        files = sorted(shards[table].values())
        names = [file.name for file in files]
        stem = re.sub(r"\d+$", "", _shared_start(names))
        ending = re.sub(r"^\d+", "", _shared_start([name[::-1] for name in names])[::-1])
        patterns = [files[0], folder / f"{stem}[0-9]*{ending}", folder / f"{stem}*{ending}"]
        fitting = [p for p in patterns if len(files) == 1 or files_at(p) == files]
        if not fitting:
            raise InputError(
                f"Put the files of {table.upper()} in a folder of that name in {folder}.",
                public=True,
            )
        tables[table] = fitting[0]
    return tables


def _shared_start(names: list[str]) -> str:
    columns = zip(*names, strict=False)
    return "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, columns))


def _omop(folder: Path, spec: CohortSpec) -> dict[str, Any]:
    files = _omop_tables(folder)
    if "person" not in files:
        raise InputError(f"{folder} has no PERSON table, so it is not an OMOP folder.", public=True)
    linked = {"id": "person_id", "titles": files.get("concept"), "other_patients": True}
    joins: list[dict[str, Any]] = []
    starts, ends = [], []
    if "death" in files:
        joins.append(
            {"path": files["death"], "latest": "death_date", "types": {"death_date": "date"}}
            | {"view": "omop_deaths", "only": [DEATH_RECORDED], "never_features": [DEATH_RECORDED]}
        )
        ends.append("death_date")
    if periods := files.get("observation_period"):
        start, end = (f"observation_period_{side}_date" for side in ("start", "end"))
        ends.append(end)
        if spec.index_date and _columns_of(periods, [start]):
            starts.append(start)
            joins.append({"path": periods, "period": [start, end]})
        else:
            joins.append({"path": periods, "latest": end, "types": {end: "date"}})
    age_at = spec.index_date or (periods and ends[-1]) or None
    births = ["year_of_birth", "month_of_birth", "day_of_birth"]
    present = _columns_of(files["person"], [*births, *_OMOP_NAMES])
    names = {old: new for old, new in _OMOP_NAMES.items() if old in present or new == "sex"}
    patients = {
        "path": files["person"],
        "id": "person_id",
        "sex": "sex",
        "birth_date": [births[0], *takewhile(present.__contains__, births[1:])] if age_at else [],
        "age_at": None if spec.index_date else age_at,
        "rename": names,
        "only": list(names.values()),
        "types": dict.fromkeys(names.values(), "category"),
        "missing": dict.fromkeys(names.values(), _OMOP_UNKNOWN),
        "recode": {name: _OMOP_DEMOGRAPHICS[name] for name in names.values()},
        "join": [{"id": "person_id", "only": [], "other_patients": True} | join for join in joins],
    }
    listed = {system for lists in spec.code_lists().values() for system in lists}
    events: list[dict[str, Any]] = [
        {"path": files[table], "code": f"{domain}_concept_id", "system": domain, "date": date}
        | {"ancestors": files.get("concept_ancestor") if domain in listed else None}
        for table, (domain, date) in _OMOP_EVENTS.items()
        if table in files
    ]
    if listed & set(DIAGNOSES) and "condition_occurrence" in files:
        sources = {"view": "omop_diagnoses", "code": "code", "system_column": "system"}
        events.append({"path": events[0]["path"], "date": "date", "flags_only": True} | sources)
        events[-1]["icpc"] = spec.icpc
    measured = {"path": files.get("measurement"), "view": "omop_measurements", "name": "concept"}
    measured |= {role: role for role in ("time", "value", "unit")}
    return {
        "patients": patients,
        "events": [table | linked for table in events],
        "measurements": [measured | linked] if measured["path"] else [],
        "follow_up_start": spec.follow_up_start or starts,
        "follow_up_end": spec.follow_up_end or (ends if spec.index_date else []),
        "death": spec.death or ("death_date" if spec.index_date and "death" in files else None),
    }


def _columns_of(path: Path, names: list[str]) -> list[str]:
    """Return those of the names that a table has as columns."""
    return matching(open_source(TableSpec(path=files_at(path)[0])).header, names)


def _meds(folder: Path, spec: CohortSpec) -> dict[str, Any]:
    if not any((folder / "data").rglob("*.parquet")):
        raise InputError(
            f"{folder} has no Parquet files under data/, so it is not a MEDS dataset.", public=True
        )
    codes = folder / "metadata/codes.parquet"
    titles = codes if codes.is_file() and _columns_of(codes, ["description"]) else None
    table: dict[str, Any] = {"path": folder / "data", "id": "subject_id"}
    events = table | {"view": "meds_events", "code": "code", "system_column": "system"}
    events["date"] = "time"
    # A flag on a drug's code must also find the rows that give its dose.
    is_listed = any("meds" in lists for lists in spec.code_lists().values())
    for_flags = [events | {"flags_only": True}] * is_listed
    has_parents = spec.code_lists() and codes.is_file() and _columns_of(codes, ["parent_codes"])
    if has_parents and (above := listed_parents(codes, spec)):
        own = {"view": "meds_parents", "flags_only": True, "recode": {"system": above}}
        for_flags.append(events | own)
    measured = {"time": "time", "name": "code", "value": "numeric_value", "unit": "unit"}
    return {
        "patients": table
        | {"view": "meds_subjects", "sex": "sex", "birth_date": "birth_date"}
        | {"age_at": None if spec.index_date else "last_record"}
        | {"never_features": [DEATH_RECORDED]},
        "events": [events | {"titles": titles}, *for_flags],
        "measurements": table | measured | {"view": "meds_measurements", "titles": titles},
        "follow_up_start": spec.follow_up_start or (["first_record"] if spec.index_date else []),
        "follow_up_end": spec.follow_up_end
        or (["death_date", "last_record"] if spec.index_date else []),
        "death": spec.death or ("death_date" if spec.index_date else None),
    }
