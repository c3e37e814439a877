"""OMOP and MEDS datasets, spelled out as the ordinary tables that they are."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError

_OMOP_EVENTS = {
    "condition_occurrence": ("condition", "condition_start_date"),
    "drug_exposure": ("drug", "drug_exposure_start_date"),
    "procedure_occurrence": ("procedure", "procedure_date"),
    "visit_occurrence": ("visit", "visit_start_date"),
}
# Extracts often leave these few concepts out of their CONCEPT table.
_OMOP_DEMOGRAPHICS = {
    "sex": {"8507": "M", "8532": "F"},
    "race": {
        "8515": "Asian",
        "8516": "Black or African American",
        "8527": "White",
        "8557": "Native Hawaiian or Other Pacific Islander",
        "8657": "American Indian or Alaska Native",
    },
    "ethnicity": {"38003563": "Hispanic or Latino", "38003564": "Not Hispanic or Latino"},
}
_NO_CONCEPT = "0"
_WHEN = "(date|dt|days?|time|of|to|on|at)*"
_DEATH = re.compile(f"{_WHEN}(death|died|dead|deceased|dod|dth){_WHEN}")


def with_layout(spec: CohortSpec) -> CohortSpec:
    """Return the spec with its column of deaths, and the tables of its OMOP or MEDS folder."""
    if not (folder := spec.omop or spec.meds):
        return spec if spec.death else spec.model_copy(update={"death": _evident_death(spec)})
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.", public=True)
    tables = _omop(folder, spec) if spec.omop else _meds(folder, spec)
    try:
        return CohortSpec(**spec.model_dump(exclude={"omop", "meds"}) | tables)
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
        if _DEATH.fullmatch(re.sub("[^a-z]", "", str(name).lower())):
            return column
    return None


def _omop(folder: Path, spec: CohortSpec) -> dict[str, Any]:
    files = {path.name.split(".")[0].lower(): path for path in sorted(folder.iterdir())}
    if "person" not in files:
        raise InputError(f"{folder} has no PERSON table, so it is not an OMOP folder.", public=True)
    linked = {"id": "person_id", "titles": files.get("concept"), "other_patients": True}
    joins, ends = [], []
    if "death" in files:
        joins.append({"path": files["death"], "id": "person_id", "latest": "death_date"})
        ends.append("death_date")
    if "observation_period" in files:
        ends.append(end := "observation_period_end_date")
        joins.append({"path": files["observation_period"], "id": "person_id", "latest": end})
    age_at = spec.index_date or ("observation_period" in files and ends[-1]) or None
    patients = {
        "path": files["person"],
        "id": "person_id",
        "sex": "sex",
        "birth_date": ["year_of_birth", "month_of_birth", "day_of_birth"] if age_at else [],
        "age_at": None if spec.index_date else age_at,
        "rename": {
            "gender_concept_id": "sex",
            "race_concept_id": "race",
            "ethnicity_concept_id": "ethnicity",
        },
        "only": list(_OMOP_DEMOGRAPHICS),
        "types": dict.fromkeys(_OMOP_DEMOGRAPHICS, "category"),
        "missing": dict.fromkeys(_OMOP_DEMOGRAPHICS, _NO_CONCEPT),
        "recode": _OMOP_DEMOGRAPHICS,
        "join": [join | {"only": [], "types": {join["latest"]: "date"}} for join in joins],
    }
    events = [
        {"path": files[table], "code": f"{domain}_concept_id", "system": domain, "date": date}
        for table, (domain, date) in _OMOP_EVENTS.items()
        if table in files
    ]
    measured = {
        "path": files.get("measurement"),
        "time": "measurement_date",
        "name": "measurement_concept_id",
        "value": "value_as_number",
        "unit": "unit_source_value",
        "ignore": [_NO_CONCEPT, f"{_NO_CONCEPT} (*", "No matching concept*"],
    }
    return {
        "patients": patients,
        "events": [table | linked for table in events],
        "measurements": [measured | linked] if measured["path"] else [],
        "not_codes": [*spec.not_codes, _NO_CONCEPT],
        "follow_up_end": spec.follow_up_end or (ends if spec.index_date else []),
        "death": spec.death or ("death_date" if spec.index_date and "death" in files else None),
    }


def _meds(folder: Path, spec: CohortSpec) -> dict[str, Any]:
    if not any((folder / "data").rglob("*.parquet")):
        raise InputError(
            f"{folder} has no Parquet files under data/, so it is not a MEDS dataset.", public=True
        )
    titles = folder / "metadata/codes.parquet"
    table = {"path": folder / "data", "id": "subject_id"}
    events = {"code": "code", "system_column": "system", "date": "time"}
    return {
        "patients": table
        | {"view": "meds_subjects", "sex": "sex", "birth_date": "birth_date"}
        | {"age_at": None if spec.index_date else "last_record"},
        "events": table
        | events
        | {"view": "meds_events", "titles": titles if titles.is_file() else None},
        "measurements": table
        | {"view": "meds_measurements", "time": "time", "name": "code", "value": "numeric_value"}
        | {"titles": titles if titles.is_file() else None},
        "follow_up_end": spec.follow_up_end
        or (["death_date", "last_record"] if spec.index_date else []),
        "death": spec.death or ("death_date" if spec.index_date else None),
    }
