"""The rows of the patients table: their ids, columns and times."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date, is_fixed_number
from cohortatlas.cohort.table_specs import JoinSpec, PatientsSpec
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.cells.columns import typed
from cohortatlas.io.cells.dates import as_days
from cohortatlas.io.cells.ids import read_complete_ids
from cohortatlas.io.cells.times import Clock, fixed_days, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

PART_COLUMNS, MAX_PARTS = 64, 16


@dataclass(frozen=True)
class Patients:
    """The ids and columns of the patients table."""

    spec: PatientsSpec | None
    identity: pd.DataFrame
    table: pd.DataFrame
    people: np.ndarray
    """Each row's person as a number, from 0 in the file's order."""
    empty_rows: int = 0
    rows: np.ndarray | None = None
    """Their positions in the file, where these patients are only a part of it."""
    unselected: Cells | None = None
    """The ids of the rows that the table's `where` left out."""
    unselected_people: Cells | None = None
    n_unselected: int = 0
    lost: dict[str, np.ndarray] = field(default_factory=dict)
    """As in `Table`."""

    def left_out_ids(self) -> pa.ChunkedArray | None:
        """Return the ids and persons of the rows that the table's `where` left out."""
        own = [cells.values for cells in (self.unselected, self.unselected_people) if cells]
        return pa.chunked_array([c for ids in own for c in ids.chunks], "string") if own else None

    def where(self, included: np.ndarray) -> "Patients":
        """Return the patients of a mask."""
        if included.all():
            return self
        identity, table = (p[included].reset_index(drop=True) for p in (self.identity, self.table))
        return replace(self, identity=identity, table=table, people=self.people[included])

    def days(self, column_or_date: str) -> np.ndarray:
        """Return days since 1970 for each patient, or the number of days where that is given."""
        if is_fixed_number(column_or_date):
            return np.full(len(self.table), fixed_days(column_or_date))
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
        values = self.table[name].to_numpy()
        return as_days(values) if values.dtype.kind == "M" else values.astype(float)

    def clock(self, column_or_date: str) -> Clock:
        """Return whether a setting stands for dates or for numbers of days."""
        if np.isnan(self.days(column_or_date)).all():
            return "empty"
        if is_fixed_date(column_or_date):
            return "numbers" if is_fixed_number(column_or_date) else "calendar"
        is_dated = self.table[find(column_or_date, self.table)].dtype.kind == "M"
        return "calendar" if is_dated else "numbers"


def index_has_time(patients: Patients, spec: CohortSpec) -> bool:
    """Return whether index dates have a time of day."""
    index = spec.index_date or ""
    if is_fixed_date(index):
        return ":" in index
    if spec.index_has_time is not None:
        return spec.index_has_time
    return bool((patients.days(index) % 1 > 0).any())


def read_identity(table: Table, spec: PatientsSpec) -> pd.DataFrame:
    """Return each row's id and person, as text."""
    if not table.n_rows:
        raise InputError(f"{spec.path} has no rows below its header.", public=True)
    if spec.id:
        cells = read_complete_ids(table, spec.id)
        refuse_repeats(cells, "If rows are visits, name this column as `person` instead of `id`.")
        ids = cells.in_rows()
    else:
        rows = np.arange(table.n_rows) if table.rows is None else table.rows
        ids = pa.array(rows + 1).cast("string")
    persons = read_complete_ids(table, spec.person).in_rows() if spec.person else ids
    return pa.table({"id": ids, "person": persons}).to_pandas()


def refuse_repeats(ids: Cells, remedy: str) -> None:
    """Refuse the first row whose id an earlier row has."""
    if ids.index is not None and len(ids.values) < len(ids.index):
        ids.refuse_row(pd.Series(ids.index).duplicated().argmax(), f"the id is repeated. {remedy}")


def read_columns(
    table: Table, skipped: list[str], cohort: CohortSpec, given: dict[str, pd.Series]
) -> pd.DataFrame:
    """Return a table's typed columns. Those with a role get the config's spelling."""
    roles = {find(name, table.names): name for name in table.spec.roles()}
    dated = [*cohort.date_columns(), *(dict(table.spec).get("period") or ())]
    if cohort.index_date and isinstance(table.spec, JoinSpec) and table.spec.edition > 2:
        dated += filter(None, [table.spec.latest])
    dates, passed_over = (matching(n, table.names) for n in (dated, skipped))
    ends = set(matching(cohort.follow_up_end, dates)) - set(matching([cohort.death or ""], dates))

    def read(name: str) -> pd.Series:
        if roles.get(name, name) in given:
            return given[roles.get(name, name)]
        if name in dates:
            return read_times(table.column(name), table, is_end=name in ends).as_series()
        return typed(table.column(name), table)

    # A frame copies its columns, so a wide one is made in parts.
    names = [name for name in table.names if name not in passed_over]
    size, index = max(PART_COLUMNS, len(names) // MAX_PARTS), pd.RangeIndex(table.n_rows)
    parts = (names[first : first + size] for first in range(0, max(len(names), 1), size))
    frames = [pd.DataFrame({roles.get(n, n): read(n) for n in part}, index) for part in parts]
    return pd.concat(frames, axis=1)
