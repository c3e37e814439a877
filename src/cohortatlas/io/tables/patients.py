"""The patients table, with its joined files, ages and dates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date
from cohortatlas.cohort.table_specs import JoinSpec, PatientsSpec, TableSpec
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.cells.ages import OLDEST, completed_years, read_ages, read_births
from cohortatlas.io.cells.columns import compact, typed
from cohortatlas.io.cells.dates import as_datetimes, as_days, read_days
from cohortatlas.io.cells.ids import read_complete_ids
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import KEPT, Notes
from cohortatlas.io.tables.described import pinned, set_aside_identifiers
from cohortatlas.io.tables.links import IdOwners, positions_in, refuse_strangers


@dataclass(frozen=True)
class Patients:
    spec: PatientsSpec | None
    identity: pd.DataFrame
    table: pd.DataFrame
    people: np.ndarray
    """Each row's person as a number, from 0 in the file's order."""
    empty_rows: int = 0
    patients_above: int = 0
    """In the file, where these patients are only a part of it."""

    def where(self, included: np.ndarray) -> "Patients":
        """Return the patients of a mask."""
        if included.all():
            return self
        identity, table = (p[included].reset_index(drop=True) for p in (self.identity, self.table))
        return replace(self, identity=identity, table=table, people=self.people[included])

    def days(self, column_or_date: str) -> np.ndarray:
        """Return days since 1970 for each patient."""
        if is_fixed_date(column_or_date):
            try:
                moment = np.datetime64(datetime.fromisoformat(column_or_date), "s")
            except ValueError:
                raise InputError(
                    f"There is no such date as {column_or_date}.", public=True
                ) from None
            return as_days(np.full(len(self.table), moment))
        if (name := find(column_or_date, self.table)) is None:
            hint = did_you_mean(column_or_date, self.table)
            raise InputError(
                f"The patients table has no column '{column_or_date}'.{hint}",
                public=f"The patients table has no column '{column_or_date}'.",
            )
        return as_days(self.table[name].to_numpy())


def read_patients(
    spec: PatientsSpec, open_table: Callable[[TableSpec], Table], cohort: CohortSpec, notes: Notes
) -> Patients:
    """Read the patients table with its joined files and ages."""
    table = open_table(spec)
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
    frame = _columns(table, skipped, cohort, given)
    people = pd.factorize(identity["person"])[0] if spec.person else np.arange(len(identity))
    people = people.astype(np.int32)
    spec = pinned(set_aside_identifiers(spec, table, frame, people, notes), table, frame)
    notes.faults |= table.faults
    keys = identity["id" if spec.id else "person"]
    joins = [_joined(open_table(other), other, keys, people, cohort, notes) for other in spec.join]
    for other, columns in joins:
        if clash := matching(columns, frame):
            raise InputError(
                f"{other.path} and the patients table both have a column '{clash[0]}'. List it "
                "under `ignore` or `rename`.",
                public=True,
            )
        frame = pd.concat([frame, columns], axis=1)
    spec = spec.model_copy(update={"join": [other for other, _ in joins]})
    patients = Patients(spec, identity, frame, people, table.empty_rows)
    if births is not None:
        frame = _with_ages(patients, births, spec.age_at or cohort.index_date or "", notes)
    return Patients(spec, identity, frame, people, table.empty_rows, _rows_above(table))


def _rows_above(table: Table) -> int:
    return 0 if table.rows is None else int(table.rows[0])


def read_identity(table: Table, spec: PatientsSpec) -> pd.DataFrame:
    """Return each row's id and person, as text."""
    if not table.n_rows:
        raise InputError(f"{spec.path} has no rows below its header.", public=True)
    if spec.id:
        cells = read_complete_ids(table, spec.id)
        _refuse_repeats(cells, "If rows are visits, name this column as `person` instead of `id`.")
        ids = cells.in_rows()
    else:
        ids = pa.array(np.arange(table.n_rows) + _rows_above(table) + 1).cast("string")
    persons = read_complete_ids(table, spec.person).in_rows() if spec.person else ids
    return pa.table({"id": ids, "person": persons}).to_pandas()


def _refuse_repeats(ids: Cells, remedy: str) -> None:
    if ids.index is not None and len(ids.values) < len(ids.index):
        ids.refuse_row(pd.Series(ids.index).duplicated().argmax(), f"the id is repeated. {remedy}")


def _columns(
    table: Table, skipped: list[str], cohort: CohortSpec, given: dict[str, pd.Series]
) -> pd.DataFrame:
    """Columns with a role get the config's spelling."""
    roles = {find(name, table.names): name for name in table.spec.roles()}
    dates, passed_over = (matching(n, table.names) for n in (cohort.date_columns(), skipped))
    columns = {}
    for name in [name for name in table.names if name not in passed_over]:
        spelling = roles.get(name, name)
        if spelling in given:
            columns[spelling] = given[spelling]
        elif name in dates:
            columns[spelling] = pd.Series(as_datetimes(read_days(table.column(name), table)))
        else:
            columns[spelling] = typed(table.column(name), table)
    return pd.DataFrame(columns, index=pd.RangeIndex(table.n_rows))


def _joined(
    table: Table,
    spec: JoinSpec,
    keys: pd.Series,
    people: np.ndarray,
    cohort: CohortSpec,
    notes: Notes,
) -> tuple[JoinSpec, pd.DataFrame]:
    ids = read_complete_ids(table, spec.id)
    order = np.arange(table.n_rows)
    if spec.latest:
        days = np.nan_to_num(read_days(table.column(spec.latest), table), nan=-np.inf)
        order = np.argsort(-days, kind="stable")
    else:
        _refuse_repeats(ids, "Set `latest` to a column of dates, or give the file as measurements.")
    matched = positions_in(ids.values, keys)
    is_known = ids.spread(matched >= 0)
    refuse_strangers(is_known.sum(), len(is_known), spec)
    found = pc.index_in(pa.array(keys, "string"), ids.in_rows().take(order)).fill_null(-1)
    rows = np.append(order, -1)[found.to_numpy()]
    owners = IdOwners(ids, np.append(people, -1)[matched], slice(None))
    tallier = notes.tallier(notes.label(spec), "join", table.empty_rows, owners)
    is_used = np.zeros(table.n_rows, bool)
    is_used[rows[rows >= 0]] = True
    tallier.add("id matches no patient", ~is_known)
    tallier.add("not the patient's latest row", is_known & ~is_used)
    tallier.add(KEPT, is_used)
    frame = _columns(table, [spec.id], cohort, {})
    notes.faults |= table.faults
    spec = pinned(set_aside_identifiers(spec, table, frame, owners.of_rows(), notes), table, frame)
    return spec, frame.reindex(rows).reset_index(drop=True)


def _with_ages(patients: Patients, births: np.ndarray, when: str, notes: Notes) -> pd.DataFrame:
    if find("age", patients.table):
        raise InputError(
            "The patients table has a column 'age' already. List it under `ignore`.", public=True
        )
    ages = completed_years(births, patients.days(when))
    if (ages > OLDEST).any():
        notes.remarks.append(
            f"Dates of birth that give an age over {OLDEST} are treated as missing."
        )
    return patients.table.assign(age=compact(np.where(ages > OLDEST, np.nan, ages)))
