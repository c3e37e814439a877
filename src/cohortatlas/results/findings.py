"""What a method found, in the one form that disclosure control and the report understand."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Count:
    """Declares that a column counts patients, and how a withheld count could be worked out."""

    column: str
    of: str | None = None
    """The column of denominators. The patients who are not counted are then protected too."""
    derived: tuple[str, ...] = ()
    """Columns that are withheld with the count: rates, intervals, means of those patients."""
    adds_up_within: tuple[tuple[str, ...], ...] = ()
    """Each entry names key columns; rows that agree on them add up to a total known elsewhere.
    The empty entry `()` means that the whole column does."""
    drop_row: bool = False
    """Remove a withheld row, where its mere presence would tell, as for a cell of a map."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: pd.DataFrame
    counts: tuple[Count, ...] = ()
    paper: str = ""
    """What it corresponds to in the method's paper, such as "Table 2"."""
    on_page: bool = True
    """False for the numbers behind a figure, which the page only links to."""


@dataclass(frozen=True)
class Caption:
    """What the page needs to know of a saved figure."""

    name: str
    caption: str
    table: str | None
    paper: str


@dataclass(frozen=True)
class Findings:
    """Text and summary are published as they are: counts in them go through `count_text`."""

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

    def frames(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.rows for table in self.tables}
