"""What happened to the files' rows on the way to a cohort, for the report's data page."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cohortatlas.cohort.table_specs import TableSpec

KEPT = "kept"
EMPTY = "empty row, header, total or note"
ENOUGH_PEOPLE = 1_000
"""The people behind a count are counted only up to here, so that long tables stay quick to read."""
Owners = Callable[[np.ndarray], Iterable[Hashable]]
"""Gives a key for each person who has an entry at one of these positions."""


@dataclass
class Tally:
    """How many of a table's entries were kept, or dropped for each reason."""

    table: str
    fates: dict[str, int] = field(default_factory=dict)
    """The counts add up to all entries that were read."""
    people: dict[str, int] = field(default_factory=dict)
    """The different people behind each of those counts."""
    people_read: int = 0
    kind: str = ""
    """`patients`, `join`, `events`, `measurements` or `outcome`."""
    lost: list[str] = field(default_factory=list)
    """The fates of entries that should have been used, and could not be."""


class Tallier:
    """Fills a tally from masks of a table's entries."""

    def __init__(self, tally: Tally, owners: Owners) -> None:
        self.tally, self._owners = tally, owners
        self._seen: dict[str, set[Hashable]] = {}

    def add(self, fate: str, entries: np.ndarray, owners: Owners | None = None) -> None:
        """Count the entries of a mask under a fate, with their people if not the usual ones."""
        tally, count = self.tally, int(np.count_nonzero(entries))
        if count or fate == KEPT:
            tally.fates[fate] = tally.fates.get(fate, 0) + count
            seen = self._seen.setdefault(fate, set())
            tally.people[fate] = count_people(entries, owners or self._owners, seen)
            tally.people_read = min(len(set().union(*self._seen.values())), ENOUGH_PEOPLE)

    def drop(self, kept: np.ndarray, fails: np.ndarray, reason: str) -> None:
        """Clear `kept` where a test fails, counting each entry under its first reason only."""
        self.add(reason, kept & fails)
        kept &= ~fails


def count_people(entries: np.ndarray, owners: Owners, seen: set[Hashable] | None = None) -> int:
    """Count the different people behind a mask, up to ENOUGH_PEOPLE, adding them to `seen`."""
    seen = set() if seen is None else seen
    start, step = 0, 2 * ENOUGH_PEOPLE
    while start < len(entries) and len(seen) < ENOUGH_PEOPLE:
        if len(positions := np.flatnonzero(entries[start : start + step])):
            seen.update(owners(positions + start))
        start, step = start + step, min(2 * step, 2**18)
    return min(len(seen), ENOUGH_PEOPLE)


def owners_from(people: np.ndarray) -> Owners:
    """Return the owners of entries whose people are numbered already."""
    return lambda positions: np.unique(people[positions]).tolist()


@dataclass(frozen=True)
class ColumnNote:
    """A column's type and missing values among the rows kept."""

    table: str
    name: str
    type: str
    use: str
    rows: int
    missing: int
    people: int
    people_missing: int
    people_known: int
    is_measured: bool


@dataclass(frozen=True)
class ChangeNote:
    """Cells of a column that were not read as they were written."""

    table: str
    column: str
    what: str
    cells: int
    people: int
    is_measured: bool


@dataclass(frozen=True)
class SystemNote:
    """A code system, whose name may come from a file's cells."""

    name: str
    codes: int
    titled_codes: int
    people: int


@dataclass
class Notes:
    """Everything that the data page says of one cohort."""

    n_rows: int = 0
    n_people: int = 0
    files: dict[str, str] = field(default_factory=dict)
    """By its path, each file's name on the page."""
    tallies: list[Tally] = field(default_factory=list)
    columns: list[ColumnNote] = field(default_factory=list)
    changes: list[ChangeNote] = field(default_factory=list)
    systems: list[SystemNote] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """The columns found to identify people."""
    malformed: dict[str, dict[str, int]] = field(default_factory=dict)
    """By table, the commonest cells that are not codes. They may hold anything, so stay private."""
    faults: dict[str, str] = field(default_factory=dict)
    """By column, why it cannot be used. They quote a cell, so stay private."""
    strays: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """By `source_key` and column, the words among its numbers. They stay private too."""
    remarks: list[str] = field(default_factory=list)
    """Sentences with no patient's data and no counts of patients."""
    cautions: list[str] = field(default_factory=list)
    """Such sentences that belong beside the results as well."""

    def label(self, spec: TableSpec) -> str:
        """Return the name under which a table's file is shown."""
        is_meds = spec.view and spec.view.startswith("meds")
        return f"MEDS {str(spec.view)[5:]}" if is_meds else self.files[str(spec.path)]

    def tallier(self, table: str, role: str, empty_rows: int, owners: Owners) -> Tallier:
        """Start a table's tally. A file that is read twice is told apart by its role."""
        taken = {tally.table for tally in self.tallies}
        numbered = (f"{table} ({role} {n})" for n in range(2, len(taken) + 2))
        tally = Tally(next(n for n in (table, f"{table} ({role})", *numbered) if n not in taken))
        tally.kind = role
        if empty_rows:
            # These rows are nobody's, so their number cannot be one person's.
            tally.fates[EMPTY] = tally.people[EMPTY] = empty_rows
        self.tallies.append(tally)
        return Tallier(tally, owners)


def source_key(path: Path | str, sheet: str | None) -> str:
    """Return a name for a file, or for one of its sheets."""
    return f"{Path(path)}, sheet {sheet}" if sheet else str(Path(path))


def short_names(paths: Iterable[Path]) -> dict[str, str]:
    """Return, for each path, as much of its end as tells it from the others."""
    distinct, names = set(paths), {}
    for path in sorted(distinct):
        others, length = distinct - {path}, 1
        while any(other.parts[-length:] == path.parts[-length:] for other in others):
            length += 1
        names[str(path)] = Path(*path.parts[-length:]).as_posix()
    return names
