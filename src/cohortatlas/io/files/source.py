"""What every file format offers, and finding the header among a file's first rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.table_specs import TableSpec

REAL_DATES = np.array(["1901-01-02", "2400-01-01"], "datetime64[s]")
"""Records lie between these. Shifted dates, as in MIMIC, reach the 2200s."""
SAMPLE_ROWS = 200
VALUE_LABELS = pa.dictionary(pa.int64(), pa.string(), ordered=True)
"""The type of labels that are in the order of their codes, which need not be a ranking."""
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Source:
    header: list[str]
    batches: Callable[[list[int]], Iterable[Sequence[pa.Array]]]
    """The columns at these positions, some rows at a time."""
    first_row: int = 1
    """The number that the user's own software gives the first row of data."""
    separator: str | None = None
    files: list[tuple[Path, int, int]] = field(default_factory=list)
    """As in `Origin`; filled as the batches are read."""
    sheets: list[str] = field(default_factory=list)
    """The names of all the file's sheets or data frames."""


def from_columns(header: Sequence[str], columns: Sequence[pa.Array], first_row: int = 1) -> Source:
    """Return a source for columns that are in memory already."""
    return Source(list(header), lambda wanted: [[columns[i] for i in wanted]], first_row)


def rarely_repeat(sample: Sequence[object]) -> bool:
    """Return whether a sample's values are nearly all different, as ids are."""
    return len(set(sample)) > 0.9 * len(sample) > SAMPLE_ROWS / 2


def filled(row: Sequence[str]) -> int:
    """Count the cells of a row that are not blank."""
    return sum(map(bool, map(str.strip, row)))


def roles_in(row: Sequence[str], spec: TableSpec) -> int:
    """Count the columns with a role in the config that this row names."""
    # A row of data repeats a few values many times.
    return len(matching([*spec.roles(), *spec.rename], set(row)))


def header_position(rows: Rows, spec: TableSpec) -> int:
    """Find the header: the first row that best names the config's columns and is full."""
    if spec.header_row:
        return min(spec.header_row, len(rows)) - 1
    widest = max(sizes := list(map(filled, rows)))
    most = roles_in(list(chain.from_iterable(rows)), spec)
    ranks = []
    for row, size in zip(rows, sizes, strict=True):
        ranks.append((roles_in(row, spec), size > widest / 2))
        if ranks[-1] == (most, True):
            break  # no row below can do better
    return ranks.index(max(ranks))
