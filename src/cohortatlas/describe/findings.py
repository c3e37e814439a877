"""What a method found, in the one form that disclosure control and the report understand.

A method hands over complete tables, and declares who is behind their numbers. Columns whose names
start with an underscore serve only those declarations, and are never shown.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

NOTE = " (note)"
"""Ends the name of a column that says what is known of suppressed cells, such as `≤10`."""


@dataclass(frozen=True)
class Count:
    """Declares that a column counts patients or visits."""

    column: str
    people: str
    """The column of the different people behind it; the count itself if it counts people."""
    of: str | None = None
    """The column of denominators, declared as an earlier count."""
    others: str | None = None
    """The column of the different people behind the rest of the denominator."""
    rates: tuple[str, ...] = ()
    """Estimates of the count's share. Those ending in `_low` and `_high` are a 95% interval."""

    def __post_init__(self) -> None:
        if self.of and not self.others and not self.of.startswith("_"):
            raise ValueError(f"{self.column} needs `others`, since its denominator is shown.")


@dataclass(frozen=True)
class Estimate:
    """Declares values that summarise people without counting them: scores, means, quantiles."""

    columns: tuple[str, ...]
    people: str
    """The column of the different people on whom they rest. For an AUC, that is the fewer of the
    cases and the non-cases."""
    spread: str | None = None
    """For values in a variable's own unit, the column of its standard deviation."""


@dataclass(frozen=True)
class Table:
    """Complete rows, with the declarations from which their published form follows."""

    name: str
    caption: str
    rows: pd.DataFrame
    counts: tuple[Count, ...] = ()
    estimates: tuple[Estimate, ...] = ()
    rows_rest_on: str | None = None
    """The column of the people behind a row whose very presence tells of them, as a category's
    name or a map cell's position does."""
    formula: str | None = None
    """From `formula_name`, for scores that are functions of the counts."""
    private: tuple[str, ...] = ()
    """Columns for the researcher alone."""
    paper: str = ""
    """What it corresponds to in the method's paper, such as "Table 2"."""
    on_page: bool = True
    """False for the numbers behind a figure, which the page only links to."""


def formula_name(function: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]) -> str:
    """Name a module's function that works out some of a table's columns from its counts.

    It is given the rows twice: with the least and with the most that each count can be, going by
    what is published. The two are the rounded count unless it is suppressed, and NaN if nothing
    can be said. Where it returns NaN, a column that is also an `Estimate` keeps that estimate.
    """
    return f"{function.__module__}:{function.__name__}"


@dataclass(frozen=True)
class Caption:
    """What the page needs to know of a saved figure."""

    name: str
    caption: str
    table: str | None
    paper: str


@dataclass(frozen=True)
class Findings:
    """An analysis's answer. In its texts, anything taken from the data is marked; see marks.py."""

    answer: str
    """A few plain sentences."""
    trust: list[str]
    """How far to trust it, a point at a time."""
    methods: str
    """A Methods paragraph from the settings actually used."""
    summary: dict[str, Any]
    """The headline numbers, for summary.json."""
    tables: list[Table] = field(default_factory=list)
    private: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Patient-level rows for the private figures. Disclosure control drops them."""
    analysed: str = ""
    """A sentence on who was analysed."""

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return each table's rows by its name."""
        return {table.name: table.rows for table in self.tables}


def note_of(row: pd.Series, column: str) -> str:
    """Return what is known of a suppressed cell, such as `≤10` or `>99%`; empty if nothing is."""
    note = row.get(column + NOTE)
    return note if isinstance(note, str) else ""


def printed(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows as files have them, with each suppressed cell's note in its place."""
    noted = [name for name in rows if f"{name}{NOTE}" in rows]
    merged = rows.drop(columns=[name + NOTE for name in noted])
    for name in noted:
        notes = rows[name + NOTE]
        merged[name] = rows[name].astype(object).mask(notes.notna(), notes)
    return merged
