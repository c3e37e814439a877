"""What a method found, in the one form that disclosure control and the report understand."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

COUNT_MARK = "\ue000"
"""A private-use character on both sides of a count in a sentence."""


def counted(count: int) -> str:
    """A count of patients in a sentence, marked so that disclosure control can word it."""
    return f"{COUNT_MARK}{count}{COUNT_MARK}"


@dataclass(frozen=True)
class Count:
    """Declares that a column counts patients, and how a withheld count could be worked out."""

    column: str
    of: str | None = None
    """The column of denominators, declared earlier. Those not counted are then protected too."""
    rates: tuple[str, ...] = ()
    """Estimates of the count's share; those ending in `_low` and `_high` are a 95% interval.
    Without `of`, the share is of the first total in `adds_up_within`, or else of the column's."""
    derived: tuple[str, ...] = ()
    """Other columns that tell of the count, such as scores."""
    adds_up_within: tuple[tuple[str, ...], ...] = ()
    """Each entry names key columns; rows that agree on them add up to a total known elsewhere.
    The empty entry `()` means that the whole column does."""
    people: str | None = None
    """A column of the fewest people whom the count sets apart, where that may be fewer than it
    says: because it counts visits, or overlaps with another count."""
    goes_with: str | None = None
    """A count that takes this one with it when withheld. By default `of`, whose withholding
    otherwise costs only the rates and what is derived."""
    entangled: bool = False
    """It adds up in more ways than can be listed, as in a tree or a map, so is never exact."""


@dataclass(frozen=True)
class Basis:
    """Declares how many people lie behind values that are not counts, such as means."""

    people: str
    """The column of their number."""
    columns: tuple[str, ...] = ()
    """Empty for the whole row, whose mere presence would tell, as for a cell of a map."""
    harmless_digits: int | None = None
    """So many decimals tell nothing, however few the people."""


@dataclass(frozen=True)
class Table:
    """The rows are complete. What may be published follows from the declarations."""

    name: str
    caption: str
    rows: pd.DataFrame
    counts: tuple[Count, ...] = ()
    bases: tuple[Basis, ...] = ()
    private: tuple[str, ...] = ()
    """Columns for the researcher alone."""
    covers_everyone: bool = True
    """False if its counts add up to no total from which those left out could be found."""
    paper: str = ""
    """What it corresponds to in the method's paper, such as "Table 2"."""
    on_page: bool = True
    """False for the numbers behind a figure, which the page only links to."""

    def contents(self) -> pd.DataFrame:
        """The rows without the columns that serve only the declarations."""
        serving = {c.people for c in self.counts} | {b.people for b in self.bases}
        serving -= {count.column for count in self.counts}
        return self.rows.drop(columns=self.rows.columns.intersection(list(serving)))


@dataclass(frozen=True)
class Caption:
    """What the page needs to know of a saved figure."""

    name: str
    caption: str
    table: str | None
    paper: str


@dataclass(frozen=True)
class Findings:
    """Counts of patients are `counted` in the text, and have no place in the summary."""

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
    left_out: tuple[int, ...] = ()
    """Numbers of people whom the method left out, and whom subtraction from its totals would give."""

    def frames(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.contents() for table in self.tables}
