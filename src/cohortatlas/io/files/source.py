"""What every file format offers, and finding the header among a file's first rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.table_specs import TableSpec

SAMPLE_ROWS = 200
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Source:
    header: list[str]
    batches: Callable[[list[int]], Iterable[Sequence[pa.Array]]]
    """The columns at these positions, some rows at a time."""
    first_row: int = 1
    """The number that the user's own software gives the first row of data."""
    separator: str | None = None


def from_columns(header: Sequence[str], columns: Sequence[pa.Array], first_row: int = 1) -> Source:
    return Source(list(header), lambda wanted: [[columns[i] for i in wanted]], first_row)


def rarely_repeat(sample: Sequence[object]) -> bool:
    """Such a column, of ids perhaps, gains nothing from holding each distinct value once."""
    return len(set(sample)) > 0.9 * len(sample) > SAMPLE_ROWS / 2


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def roles_in(row: Sequence[str], spec: TableSpec) -> int:
    """How many of the columns that the config gives a role this row names."""
    return len(set(matching([*spec.roles(), *spec.rename], row)))


def header_position(rows: Rows, spec: TableSpec) -> int:
    """Titles and notes above the header fill few cells, and do not name the config's columns."""
    if spec.header_row:
        return min(spec.header_row, len(rows)) - 1
    widest = max(map(filled, rows))
    ranks = [(roles_in(row, spec), filled(row) > widest / 2) for row in rows]
    return ranks.index(max(ranks))
