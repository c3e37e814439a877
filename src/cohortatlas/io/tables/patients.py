"""Reading the patients table, with its times on one clock and ages from dates of birth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date
from cohortatlas.cohort.table_specs import PatientsSpec, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.ages import OLDEST, completed_years, read_ages, read_births
from cohortatlas.io.cells.columns import compact
from cohortatlas.io.cells.dates import as_datetimes, as_days
from cohortatlas.io.cells.times import LAST_DAY, Times, check_clock
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import Notes
from cohortatlas.io.tables.described import note_reading, pinned, set_aside_identifiers
from cohortatlas.io.tables.joins import read_join, refuse_later_rows
from cohortatlas.io.tables.patient_rows import (
    Patients,
    read_columns,
    read_identity,
)

MASKED_AGE = 90
_MOST_DAYS = 10**7
_BLANK_BIRTHS = as_days(np.array(["1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[s]"))


def read_patients(
    table: Table,
    spec: PatientsSpec,
    open_table: Callable[[TableSpec], Table],
    cohort: CohortSpec,
    notes: Notes,
) -> Patients:
    """Read the patients table with its joined files and ages."""
    identity = read_identity(table, spec)
    births = read_births(table, spec.birth_date) if spec.birth_date else None
    given = {}
    if spec.age:
        ages, in_bands = read_ages(table.column(spec.age), table)
        given[spec.age] = compact(ages)
        if in_bands:
            notes.remarks.append(
                "An age given as a band is read as the band's middle, or as its start if it is open."
            )
    skipped = [*filter(None, (spec.id, spec.person)), *spec.birth_date]
    frame = read_columns(table, skipped, cohort, given)
    people = pd.factorize(identity["person"])[0] if spec.person else np.arange(len(identity))
    people = people.astype(np.int32)
    spec = pinned(set_aside_identifiers(spec, table, frame, people, notes), table, frame)
    note_reading(table, notes.label(spec), people, notes)
    patients = Patients(
        spec,
        identity,
        frame,
        people,
        table.empty_rows,
        table.rows,
        table.unselected,
        table.unselected_people,
        table.n_unselected,
        table.lost,
    )
    joins = []
    for other in spec.join:
        joined, columns = read_join(open_table(other), other, patients, cohort, notes)
        if clash := matching(columns, patients.table):
            raise InputError(
                f"{other.path} and the patients table both have a column '{clash[0]}'. List it "
                "under `ignore` or `rename`.",
                public=True,
            )
        joins.append(joined)
        patients = replace(patients, table=pd.concat([patients.table, columns], axis=1))
    spec = spec.model_copy(update={"join": joins})
    patients = _on_one_clock(replace(patients, spec=spec), [spec, *joins], cohort)
    for other in joins if cohort.index_date else ():
        refuse_later_rows(other, patients, cohort)
    if births is not None:
        when = spec.age_at or cohort.index_date or ""
        patients = replace(patients, table=_with_ages(patients, births, when, spec, notes))
    return patients


def _on_one_clock(patients: Patients, tables: list[TableSpec], cohort: CohortSpec) -> Patients:
    """Return the patients with days since the index as dates, refusing times on different clocks."""
    if not (index := cohort.index_date):
        return patients
    clock = patients.clock(index)
    counts_days = cohort.outcomes or cohort.look_back_days is not None
    if counts_days and tables[0].edition > 2 and np.mean(patients.days(index) > _MOST_DAYS) > 0.5:
        raise InputError(
            f"'{index}' holds numbers that are too large to be days. If they are seconds, export "
            "every column of times as dates, or divide it by 86,400.",
            public=True,
        )
    relative = [name for table in tables if table.days_since == "index" for name in table.types]
    for name in dict.fromkeys(cohort.moments()[1:]):
        days, is_fixed = patients.days(name), is_fixed_date(name)
        if patients.clock(name) != "numbers":
            check_clock(patients.clock(name), clock, f"'{name}'", days)
        elif not is_fixed and np.isin(days, (0, 1)).all():
            raise InputError(
                f"Column '{name}' holds only 0 and 1, but with an index date it must say when: "
                "a date or a number of days, and blank for never.",
                public=True,
            )
        elif clock == "calendar" and (own := find(name, relative)):
            dates = as_datetimes(patients.days(index) + days)
            patients = replace(patients, table=patients.table.assign(**{own: dates}))
        elif own := find(name, relative):
            patients = replace(
                patients, table=patients.table.assign(**{own: patients.days(index) + days})
            )
        else:
            check_clock("numbers", clock, f"'{name}'", days)
    return patients


def _with_ages(
    patients: Patients, births: Times, when: str, spec: PatientsSpec, notes: Notes
) -> pd.DataFrame:
    if find("age", patients.table):
        raise InputError(
            "The patients table has a column 'age' already. List it under `ignore`.", public=True
        )
    check_clock(births.clock, patients.clock(when), f"Column '{births.column}'", births.days)
    if births.clock == "calendar":
        ages = completed_years(births.days, patients.days(when))
    else:
        ages = np.floor(
            ((patients.days(when) if births.clock == "numbers" else 0) - births.days) / 365.25
        )
    if spec.edition > 2 and births.clock == "calendar":
        # The blanks of Excel and SQL Server would give an age that is just possible.
        is_blank = np.isin(births.days, _BLANK_BIRTHS) & (ages > 100)
        ages[is_blank | (births.days >= LAST_DAY)] = np.inf
    if spec.edition > 1 and (is_masked := _is_masked(ages, births)).any():
        ages[is_masked] = MASKED_AGE
        notes.cautions.append(
            f"Births that were shifted by centuries, to mask the oldest ages, give age {MASKED_AGE}."
        )
    if (ages > OLDEST).any():
        notes.cautions.append(
            f"Dates of birth that are placeholders, or give an age over {OLDEST}, count as missing."
        )
    return patients.table.assign(age=compact(np.where(ages > OLDEST, np.nan, ages)))


def _is_masked(ages: np.ndarray, births: Times) -> np.ndarray:
    """MIMIC moves the births of those over 89 back by centuries. 1 January stands for unknown."""
    born = pd.DatetimeIndex(as_datetimes(births.days))
    is_placeholder = (born.day_of_year == 1) & ((born.year % 100 == 0) | (born.year < 1800))
    return (ages >= 199) & (ages <= 330) & ~is_placeholder
