"""Which patient each event or measurement belongs to, and whether it lies in their window."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.table_specs import JoinSpec, LinkedSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import SECONDS_A_DAY
from cohortatlas.io.cells.times import Clock, Times, check_clock, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import LEFT_OUT, NO_MATCH, UNSELECTED, ZEROS
from cohortatlas.io.notes import Owners, Tallier

MIN_MATCHED_SHARE = 0.05
# Why an entry is no predictor. An entry's fate is its position here.
FATES = (
    "kept",
    "no id",
    LEFT_OUT,
    ZEROS,
    NO_MATCH,
    "no date",
    "after the index date",
    "before the look-back window",
)
NO_DATE = FATES.index("no date")
"""The fates from here on befall only the entries of patients in the cohort."""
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
    clock: Clock = "empty"
    """That of the index dates."""
    unselected: pa.ChunkedArray | None = None
    """The ids of the rows that the patients table's `where` left out."""
    index_has_time: bool | None = None

    def link(self, ids: Cells, times: Times | None, spec: LinkedSpec) -> Links:
        """Match a table's rows to patients, who are numbered among the included only."""
        source: np.ndarray | slice = slice(None)
        keys = self._keys(spec)
        found = positions_in(ids.values, keys)
        if spec.id and self.has_own_ids:
            row, persons = ids.spread(found), np.append(self.people, np.int32(-1))[found]
        else:
            persons = found
            source, row = _every_visit(ids.spread(found), self.people)
        fate = np.zeros(len(row), np.int8)
        days = None
        if times is not None and self.index_days is not None:
            check_clock(
                times.clock, self.clock, f"{spec.path.name}, column '{times.column}',", times.days
            )
            days, untimely = self._since_index(
                times.days[source], self.index_days[row], times.clock
            )
            for position, fails in reversed(list(enumerate(untimely, start=NO_DATE))):
                fate[fails] = position
        patient = row
        if not self.included.all():
            fate[~self.included[row]] = FATES.index(LEFT_OUT)
            patient = (np.cumsum(self.included, dtype=np.int32) - 1)[row]
        if (found < 0).any():
            why = why_unmatched(ids, found < 0, keys, self.unselected, spec)
            fate[row < 0] = ids.spread(why)[source][row < 0]
        return Links(source, patient, fate, days, IdOwners(ids, persons, source))

    def _keys(self, spec: LinkedSpec) -> pd.Series:
        is_by_row = spec.id and self.has_own_ids
        return self.identity["id"] if is_by_row else self.identity["person"].drop_duplicates()

    def count_unselected(self, table: Table, spec: LinkedSpec, tallier: Tallier) -> None:
        """Add the rows that the table's `where` left out to its tally."""
        if ids := table.unselected:
            found = positions_in(ids.values, self._keys(spec))
            is_by_row = spec.id and self.has_own_ids
            persons = np.append(self.people, -1)[found] if is_by_row else found
            # What becomes of other people's rows does not matter.
            lost = {reason: own & ids.spread(persons >= 0) for reason, own in table.lost.items()}
            count_unselected(table.n_unselected, lost, IdOwners(ids, persons, slice(None)), tallier)

    def _since_index(
        self, days: np.ndarray, index: np.ndarray, clock: Clock
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        # An index date without a time of day takes in the whole of that day.
        is_whole_day = (index == np.floor(index)) & (
            clock == "calendar" and not self.index_has_time
        )
        since = np.subtract(days, 0 if clock == "index" else index, out=index)
        since *= SECONDS_A_DAY
        np.round(since, out=since)
        since /= SECONDS_A_DAY
        is_later = (since >= 1) | ((since > 0) & ~is_whole_day)
        limit = np.inf if self.look_back_days is None else self.look_back_days
        return since, [np.isnan(since), is_later, since < -limit]


def count_unselected(
    n_rows: int, lost: dict[str, np.ndarray], owners: Owners, tallier: Tallier
) -> None:
    """Add the rows that a `where` left out to a tally, with the `lost` ones under their reasons."""
    rows = np.ones(n_rows, bool)
    for reason, is_lost in lost.items():
        tallier.add(reason, rows & is_lost, owners)
        rows &= ~is_lost
    tallier.add(UNSELECTED, rows, owners)


def positions_in(ids: pa.ChunkedArray, known: pd.Series | pa.ChunkedArray) -> np.ndarray:
    """Return each id's position among the known ones, or -1."""
    known = (
        known.combine_chunks() if isinstance(known, pa.ChunkedArray) else pa.array(known, "string")
    )
    ids = ids.cast("string")
    # Numbers are found faster than text is.
    if _are_plain_numbers(known) and _are_plain_numbers(ids):
        ids, known = ids.cast("int64"), known.cast("int64")
    return pc.index_in(ids, known).fill_null(-1).to_numpy()


def _are_plain_numbers(ids: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether all ids are digits without a leading zero, so that no two are one number."""
    if not pc.all(pc.ascii_is_decimal(ids), min_count=1).as_py():
        return False
    return pc.max(pc.binary_length(ids)).as_py() <= 18 and pc.min(ids).as_py()[0] != "0"


def read_dates(table: Table, name: str) -> Times:
    """Return the times by which rows are placed before or after the index date."""
    times = read_times(table.column(name), table)
    rows = table.throughout(table.column(name))
    if table.n_rows and times.clock == "empty" and not any(own.given.any() for own in rows):
        raise InputError(
            f"{table.spec.path}: its column of dates is empty, so no row can be used.", public=True
        )
    return times


def why_unmatched(
    ids: Cells,
    is_unmatched: np.ndarray,
    keys: pd.Series,
    unselected: pa.ChunkedArray | None,
    spec: LinkedSpec | JoinSpec,
) -> np.ndarray:
    """Return the fate of each value among the ids, or 0 if it matches a patient.

    A table in which nearly no id matches is refused.
    """
    strangers = ids.values.filter(is_unmatched)
    own = np.full(len(strangers), FATES.index(NO_MATCH), np.int8)
    own[differs_in_zeros(strangers, pa.chunked_array(keys))] = FATES.index(ZEROS)
    if unselected is not None:
        own[pc.is_in(strangers, unselected.combine_chunks()).to_numpy()] = FATES.index(LEFT_OUT)
    own[pc.is_null(strangers).to_numpy()] = FATES.index("no id")
    why = np.zeros(len(is_unmatched), np.int8)
    why[is_unmatched] = own
    counts = ids.counts()
    matched = counts[(why == 0) | (why == FATES.index(LEFT_OUT))].sum()
    if matched < MIN_MATCHED_SHARE * counts.sum() and not (spec.other_patients and matched):
        if spec.other_patients and not (why == FATES.index(ZEROS)).any():
            return why
        raise InputError(
            f"{spec.path}: nearly none of its ids match the patients table. Check that `id` names "
            "the same identifier in both, with the same leading zeros. If it covers far more "
            "people on purpose, set `other_patients: true`.",
            public=True,
        )
    return why


def differs_in_zeros(strangers: pa.ChunkedArray, keys: pa.ChunkedArray) -> np.ndarray:
    """Return which unmatched ids would match a patient's but for leading zeros."""
    sides = strangers, keys.cast("string")
    if not any(pc.any(pc.starts_with(side, "0")).as_py() for side in sides):
        return np.zeros(len(strangers), bool)
    own, known = (pc.utf8_ltrim(side, "0") for side in sides)
    return pc.is_in(own, known.combine_chunks()).to_numpy()


def _every_visit(owner: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a row and a visit of its owner; a row without an owner is paired with -1."""
    visits = np.append(np.argsort(person, kind="stable"), -1)
    sizes = np.append(np.bincount(person), 1)
    starts, repeats = (np.cumsum(sizes) - sizes)[owner], sizes[owner]
    source = np.repeat(np.arange(len(owner)), repeats)
    shift = np.repeat(starts - (np.cumsum(repeats) - repeats), repeats)
    return source, visits[shift + np.arange(len(source))]
