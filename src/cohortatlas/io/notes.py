"""What happened to the files' rows on the way to a cohort, for the report's data page."""

from dataclasses import dataclass, field

import numpy as np

KEPT = "kept"


@dataclass(frozen=True)
class Tally:
    """How many of a table's entries met each fate. They add up to all that were read."""

    table: str
    is_private: bool = False
    """Set where the counts, taken from the number of patients, could give a small count away."""
    fates: dict[str, int] = field(default_factory=dict)

    def add(self, fate: str, count: int | np.integer) -> None:
        if count or fate == KEPT:
            self.fates[fate] = self.fates.get(fate, 0) + int(count)

    def drop(self, kept: np.ndarray, fails: np.ndarray, reason: str) -> None:
        """Clear `kept` where a test fails, counting each entry under its first reason only."""
        self.add(reason, np.count_nonzero(kept & fails))
        kept &= ~fails


@dataclass(frozen=True)
class ColumnNote:
    table: str
    name: str
    type: str
    use: str
    rows: int
    gaps: int


@dataclass
class Notes:
    n_patients: int = 0
    tallies: list[Tally] = field(default_factory=list)
    columns: list[ColumnNote] = field(default_factory=list)
    malformed: dict[str, dict[str, int]] = field(default_factory=dict)
    """By table, the commonest cells that are not codes. They may hold anything, so stay private."""
    faults: dict[str, str] = field(default_factory=dict)
    """By column, why it cannot be used. They quote a cell, so stay private."""
    remarks: list[str] = field(default_factory=list)
    """Sentences with no patient's data and no counts of patients."""

    def tally(self, table: str, empty_rows: int, *, is_private: bool = False) -> Tally:
        while any(tally.table == table for tally in self.tallies):
            table += " (again)"
        self.tallies.append(tally := Tally(table, is_private))
        tally.add("empty row, header, total or note", empty_rows)
        return tally
