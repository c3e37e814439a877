"""Which patient each event or measurement belongs to, and whether it lies in their window."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.table_specs import LinkedSpec, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import SECONDS_A_DAY, read_days
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

MIN_MATCHED_SHARE = 0.05
# Why an entry is no predictor. An entry's fate is its position here.
FATES = (
    "kept",
    "no id",
    "id matches no patient",
    "patient left out",
    "no date",
    "after the index date",
    "before the look-back window",
)
LATER = FATES.index("after the index date")
LONG_BEFORE = FATES.index("before the look-back window")


@dataclass(frozen=True)
class IdOwners:
    """The people whose ids are in a table. Each id that matches no patient is another person."""

    ids: Cells
    person: np.ndarray
    """For each of the ids' values, its person's number, or -1."""
    source: np.ndarray | slice
    """Each entry's row in the table."""

    def __call__(self, entries: np.ndarray) -> list[Hashable]:
        rows = entries if isinstance(self.source, slice) else self.source[entries]
        values = rows if self.ids.index is None else self.ids.index[rows]
        is_known = self.person[values] >= 0
        keys = np.unique(self.person[values[is_known]]).tolist()
        if not is_known.all():
            others = self.ids.values.take(values[~is_known])
            keys += others.drop_null().unique().to_pylist()
            # Rows without an id cannot be traced to any one person.
            keys += (-1 - rows[~is_known][pc.is_null(others).to_numpy()]).tolist()
        return keys

    def of_rows(self) -> np.ndarray:
        """Return a number for the person of each of the table's rows."""
        others = self.person.max(initial=0) + 1 + np.arange(len(self.person))
        return self.ids.spread(np.where(self.person >= 0, self.person, others))


@dataclass(frozen=True)
class Links:
    """An entry for each row of a table, or for each pair of a row and one of its person's visits."""

    source: np.ndarray | slice
    """Each entry's row in its own table."""
    patient: np.ndarray
    fate: np.ndarray
    days: np.ndarray | None
    """Since the patient's index date."""
    owners: IdOwners


@dataclass(frozen=True)
class Roster:
    """The rows of the patients table, as the other tables see them."""

    identity: pd.DataFrame
    people: np.ndarray
    """Each row's person, numbered from 0 in the order of first appearance."""
    has_own_ids: bool
    included: np.ndarray
    index_days: np.ndarray | None
    look_back_days: float | None

    def link(self, ids: Cells, days: np.ndarray | None, spec: LinkedSpec) -> Links:
        """Match a table's rows to patients, who are numbered among the included only."""
        source: np.ndarray | slice = slice(None)
        if spec.id and self.has_own_ids:
            found = positions_in(ids.values, self.identity["id"])
            row, persons = ids.spread(found), np.append(self.people, np.int32(-1))[found]
            is_known = row >= 0
        else:
            persons = positions_in(ids.values, self.identity["person"].drop_duplicates())
            owner = ids.spread(persons)
            is_known = owner >= 0
            source, row = _every_visit(owner, self.people)
        refuse_strangers(np.count_nonzero(is_known), len(is_known), spec)
        fate = np.zeros(len(row), np.int8)
        tests = [~ids.spread(ids.given)[source], row < 0, ~self.included[row]]
        if days is not None and self.index_days is not None:
            days, untimely = self._since_index(days[source], self.index_days[row])
            tests += untimely
        for position, fails in reversed(list(enumerate(tests, start=1))):
            fate[fails] = position
        patient = (np.cumsum(self.included, dtype=np.int32) - 1)[row]
        days = days if self.index_days is not None else None
        return Links(source, patient, fate, days, IdOwners(ids, persons, source))

    def _since_index(
        self, days: np.ndarray, index: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        # An index date without a time of day takes in the whole of that day.
        is_whole_day = index == np.floor(index)
        since = np.subtract(days, index, out=index)
        since *= SECONDS_A_DAY
        np.round(since, out=since)
        since /= SECONDS_A_DAY
        is_later = (since >= 1) | ((since > 0) & ~is_whole_day)
        limit = np.inf if self.look_back_days is None else self.look_back_days
        return since, [np.isnan(since), is_later, since < -limit]


def positions_in(ids: pa.ChunkedArray, known: pd.Series | pd.Index) -> np.ndarray:
    """Return each id's position among the known ones, or -1."""
    return pc.index_in(ids, pa.array(known, "string")).fill_null(-1).to_numpy()


def read_dates(table: Table, name: str) -> np.ndarray:
    """Return the days by which rows are placed before or after the index date."""
    cells = table.column(name)
    if table.n_rows and not any(rows.given.any() for rows in table.throughout(cells)):
        raise InputError(
            f"{table.spec.path}: its column of dates is empty, so no row can be used.", public=True
        )
    return read_days(cells, table)


def refuse_strangers(matched: int | np.integer, rows: int, spec: TableSpec) -> None:
    """Raise an error if nearly none of a table's ids match the patients table."""
    is_expected = isinstance(spec, LinkedSpec) and spec.other_patients
    if matched < MIN_MATCHED_SHARE * rows and not is_expected:
        remedy = " If it covers far more people on purpose, set `other_patients: true`."
        raise InputError(
            f"{spec.path}: nearly none of its ids match the patients table. Check that `id` "
            "names the same identifier in both, with the same leading zeros."
            + (remedy if isinstance(spec, LinkedSpec) else ""),
            public=True,
        )


def _every_visit(owner: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a row and a visit of its owner; a row without an owner is paired with -1."""
    visits = np.append(np.argsort(person, kind="stable"), -1)
    sizes = np.append(np.bincount(person), 1)
    starts, repeats = (np.cumsum(sizes) - sizes)[owner], sizes[owner]
    source = np.repeat(np.arange(len(owner)), repeats)
    shift = np.repeat(starts - (np.cumsum(repeats) - repeats), repeats)
    return source, visits[shift + np.arange(len(source))]
