"""One column of a file. Values that repeat are held once, so work on them is done once too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.errors import InputError

_EXACT_BELOW = 2.0**53


@dataclass(frozen=True)
class Origin:
    """Leads from a position among the rows read back to the row that the user sees."""

    path: Path
    first_row: int
    skipped: np.ndarray
    """Positions in the file of its empty rows."""
    is_header_sure: bool = False
    """Whether the config names some of its columns. If not, the header may be a patient's row."""

    files: Sequence[tuple[Path, int, int]] = ()
    """Where several files are read as one: each, the rows above it, and its `first_row`."""

    def locate(self, position: int) -> tuple[Path, int]:
        """Return the row's file, and its number there as the user's own software shows it."""
        above = np.searchsorted(self.skipped - np.arange(len(self.skipped)), position, "right")
        row = position + int(above)
        begun = [file for file in self.files if file[1] <= row]
        path, start, first_row = begun[-1] if begun else (self.path, 0, self.first_row)
        return path, first_row + row - start


@dataclass(frozen=True)
class Cells:
    name: str
    values: pa.ChunkedArray
    """Null is missing."""
    index: np.ndarray | None
    """Each row's position among the values; None if there is a value for each row."""
    origin: Origin
    rows: np.ndarray | None = None
    """Which of the file's rows these are, if not all."""
    header: str | None = None
    """The column's name in the file, where `name` is that of a thing measured."""

    @property
    def public_place(self) -> str:
        """Return the file and column in words that hold nothing from the data."""
        column = f", column '{self.header or self.name}'" if self.origin.is_header_sure else ""
        return f"{self.origin.path.name}{column}"

    @property
    def is_text(self) -> bool:
        """Return whether the values are text."""
        return pa.types.is_string(self.values.type)

    @property
    def given(self) -> np.ndarray:
        """Return whether each value is present."""
        return pc.is_valid(self.values).to_numpy()

    def matches(self, pattern: str) -> np.ndarray:
        """Return whether each value matches a regular expression."""
        return pc.match_substring_regex(self.values, pattern).fill_null(False).to_numpy()

    def spread(self, by_value: np.ndarray) -> np.ndarray:
        """Expand an array with an entry for each value to one for each row."""
        return by_value if self.index is None else by_value[self.index]

    def in_rows(self) -> pa.ChunkedArray:
        """Return each row's value."""
        return self.values if self.index is None else self.values.take(self.index)

    def counts(self) -> np.ndarray:
        """Return the number of rows with each value."""
        if self.index is None:
            return np.ones(len(self.values), int)
        return np.bincount(self.index, minlength=len(self.values))

    def with_values(self, values: pa.Array | pa.ChunkedArray) -> Self:
        """Return the column with its values replaced, one for one."""
        return replace(
            self, values=pa.chunked_array(values if hasattr(values, "chunks") else [values])
        )

    def distinct(self) -> Self:
        """Return the same column with no value held twice, in the order of first appearance."""
        if not len(self.values):
            return replace(self, index=np.empty(0, np.int32))
        encoded = pc.dictionary_encode(self.values, null_encoding="encode")
        values = encoded.chunks[-1].dictionary
        index = np.concatenate([narrow(c.indices.to_numpy(), len(values)) for c in encoded.chunks])
        return replace(self.with_values(values), index=self.spread(index))

    def as_text(self) -> Self:
        """Return distinct values as text. Whole numbers have no decimal point."""
        cells = self.distinct()
        text = cells.values.cast("string")
        if pa.types.is_floating(cells.values.type):
            numbers = cells.values.to_numpy()
            is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < _EXACT_BELOW)
            whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64)).cast("string")
            text = pc.if_else(is_whole, whole, text)
        return cells.with_values(text)

    def take(self, rows: np.ndarray) -> Self:
        """Return the cells of these rows."""
        index, used = pd.factorize(rows if self.index is None else self.index[rows])
        places = rows if self.rows is None else self.rows[rows]
        return replace(self, values=self.values.take(used), index=index, rows=places)

    def refuse(self, is_bad: np.ndarray, problem: str) -> NoReturn:
        """Name the first row with a bad value. `{value}` in the problem stands for that value."""
        self.refuse_row(int(self.spread(is_bad).argmax()), problem)

    def refuse_row(self, row: int, problem: str) -> NoReturn:
        """Raise an error that names the file, column and row."""
        value = self.values[row if self.index is None else int(self.index[row])].as_py()
        path, number = self.origin.locate(row if self.rows is None else int(self.rows[row]))
        public = f"{self.public_place}: {problem.replace('{value}', 'a value')}"
        problem = problem.replace("{value}", repr(str(value)[:60]))
        raise InputError(f"{path}, column '{self.name}', row {number}: {problem}", public=public)


def narrow(positions: np.ndarray, size: int) -> np.ndarray:
    """Return positions below a size, in the smallest type that holds them and -1."""
    return positions.astype(np.min_scalar_type(-max(size, 1) - 1), copy=False)
