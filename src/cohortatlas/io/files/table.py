"""A file's columns in memory, without its empty rows, and with the config's words applied."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.table_specs import EventsSpec, setting_for
from cohortatlas.io.files.cells import Cells, Origin, narrow
from cohortatlas.io.files.formats import UNNAMED, explained
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.source import SAMPLE_ROWS, rarely_repeat
from cohortatlas.io.files.widened import as_entered

# "None" is left out on purpose: in clinical tables it is an answer, not a missing value.
MISSING_WORDS = [
    *("NA", "N/A", "n/a", "na", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "Null", "null", "\\N", "."),
]
_DECIMAL_COMMA = r"^-?((0|\d{4,}),\d+|[\d.]+,(\d\d?|\d{4,}))$"
_NEAREST, _HEAP = 4, 5
Part = tuple[pa.Array, np.ndarray | None]
"""One batch of a column: values, and each row's position among them."""


class Table:
    is_new = False
    """Whether these are new patients' rows, from which nothing is inferred."""

    def __init__(
        self,
        scan: Scan,
        names: Sequence[str] | None = None,
        batches: Iterable[list[pa.Array]] | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        """The whole scan, or else `batches` that hold these columns and rows of it."""
        names = names or scan.names
        parts: list[list[Part]] = [[] for _ in names]
        self.n_rows, self.rows = 0, rows
        with explained(scan.spec):
            for batch in scan if batches is None else batches:
                self.n_rows += len(batch[0])
                for column, array in zip(parts, batch, strict=True):
                    column.append(_as_part(array))
            origin = scan.origin()
            self._cells = {n: replace(_joined(n, parts.pop(0), origin), rows=rows) for n in names}
        if scan.spec.edition > 2:
            self._cells = {name: as_entered(cells) for name, cells in self._cells.items()}
        self.spec, self.separator = scan.spec, scan.source.separator
        self.header = scan.source.header
        self.empty_rows = len(origin.skipped)
        self.names = [n for n in names if not n.startswith(UNNAMED) or self.raw(n).given.any()]
        self.inferred: dict[str, Any] = {}
        """Settings that the cells turned out to follow, such as the decimal mark."""
        self.by_column: dict[str, dict[str, Any]] = {}
        """Likewise for the settings that have an entry for each column, such as `yes_no`."""
        self.faults: dict[str, str] = {}
        """Why a column could not be read as the numbers that it mostly holds."""
        self.strays: dict[str, list[str]] = {}
        """The words in each of those columns."""
        self.changes: list[tuple[str, str, np.ndarray]] = []
        """A column, what was done to some of its cells, and their rows in this table."""
        self.orders, self.where_only, self.sheets = scan.orders, scan.where_only, scan.source.sheets
        self.labelled = scan.labelled
        self.dated = matching([*scan.also, *scan.spec.dates()], self.names)
        """The columns that the config uses as dates."""
        self.n_unselected = 0
        self.unselected: Cells | None = None
        """The ids of the rows that `where` left out."""
        self.unselected_people: Cells | None = None
        self.lost: dict[str, np.ndarray] = {}
        """By reason, those of these rows that the `where` may not have been meant to leave out."""

    def keep(self, rows: np.ndarray) -> None:
        """Drop all but these rows."""
        self._cells = {name: cells.take(rows) for name, cells in self._cells.items()}
        self.n_rows, self.rows = len(rows), rows if self.rows is None else self.rows[rows]

    def infer(self, setting: str, column: str, entry: object) -> None:
        """Record a column's entry for a setting, so that new rows are read the same way."""
        self.by_column.setdefault(setting, {})[column] = entry

    def note_change(self, cells: Cells, is_changed: np.ndarray, what: str) -> None:
        """Record that these of a column's values were not read as they were written."""
        rows = np.flatnonzero(cells.spread(is_changed))
        rows = rows if cells.rows is None else cells.rows[rows]
        rows = rows if self.rows is None else np.searchsorted(self.rows, rows)
        self.changes.append((cells.name, what, rows))

    def raw(self, name: str) -> Cells:
        """Return the column with only its blank cells as missing."""
        return self._cells[name if name in self._cells else find(name, self._cells) or name]

    def column(self, name: str, *, real: Sequence[str] = ()) -> Cells:
        """Return a column with the missing-value words, but the `real` ones, and recoding applied."""
        return self.interpreted(self.raw(name), real=real)

    def throughout(self, cells: Cells) -> Iterator[Cells]:
        """Yield the cells that show how a column is written, including rows not in this table."""
        yield cells

    def interpreted(
        self, cells: Cells, *, declared: bool = True, real: Sequence[str] = ()
    ) -> Cells:
        """Return the cells with missing-value words as missing, and recoded as declared."""
        spec = self.spec
        changes: dict[str, str | None] = {}
        if declared:
            fitting = (w for name, w in spec.missing.items() if matching([name], [cells.name]))
            changes |= dict.fromkeys(word for words in fitting for word in words)
            recode = setting_for(cells.name, spec.recode) or {}
            if changes and not self.is_new and (days := self._real_days(cells)):
                self.infer("recode", cells.name, recode := days | recode)
            changes |= recode
        if spec.edition > 2 and not isinstance(spec, EventsSpec):  # 250.1 and 250.10 are two codes
            changes = {s: new for old, new in changes.items() for s in spellings(old)} | changes
        if changes:
            cells = recoded(cells, changes, self._thousands(cells) if spec.edition > 2 else "")
        if not cells.is_text:
            return cells
        words = [*MISSING_WORDS, *(["?"] if spec.edition > 1 else [])]
        return _blanked(cells, [word for word in words if word not in (*spec.not_missing, *real)])

    def _real_days(self, cells: Cells) -> dict[str, str]:
        """Return, as a `recode`, the table's codes for no value that in this column are times.

        Day -9 is real if it lies among the other days, and is not heaped there.
        """
        own = setting_for(cells.name, {n: w for n, w in self.spec.missing.items() if n != "*"})
        words = [w for w in self.spec.missing.get("*", ()) if re.fullmatch(r"-?\d+", w)]
        if not words or cells.name not in self.dated:
            return {}
        cells = cells.as_text()
        numbers = pd.to_numeric(cells.values.to_pandas(), errors="coerce").to_numpy(float)
        counts, real = cells.counts(), {}
        is_other = ~np.isnan(numbers) & ~np.isin(numbers, list(map(int, words)))
        others = numbers[is_other]
        for word in words if len(others) else ():
            day, low = int(word), others.min()
            is_among = low - (low < 0 or day == 0) <= day <= others.max()
            nearest = counts[is_other][np.argsort(abs(others - day))[:_NEAREST]]
            is_heaped = counts[numbers == day].sum() > _HEAP * nearest.max()
            if is_among and not is_heaped and word not in (own or ()):
                real[word] = word
        return real

    def _thousands(self, cells: Cells) -> str:
        """Return the mark that would set off thousands in a column."""
        if self.spec.decimal or not cells.is_text:
            return "." if self.spec.decimal == "," else ","
        return "." if cells.matches(_DECIMAL_COMMA).any() else ","

    def release(self, name: str) -> None:
        """Free a column that will not be asked for again."""
        self.names.remove(spelling := self.raw(name).name)
        del self._cells[spelling]


def recoded(cells: Cells, changes: dict[str, Any], thousands: str = "") -> Cells:
    """Replace values, whatever their letter case; -9 matches -9.0 too, but not nine thousand."""
    cells = cells.as_text()
    plain = pc.replace_substring_regex(pc.utf8_lower(cells.values), r"^(-?\d+)[.,]0+$", r"\1")
    if thousands:
        plain = pc.if_else(pc.ends_with(cells.values, f"{thousands}000"), cells.values, plain)
    olds = pa.array([key(old).removesuffix(".0") for old in changes], "string")
    found = pc.index_in(plain, olds)
    news = pa.array(changes.values(), "string").take(found)
    return cells.with_values(pc.if_else(pc.is_valid(found), news, cells.values))


def spellings(word: str) -> list[str]:
    """Return how else a file may write a decimal: 99.9 as 99.90 or 99,9, but 1.5 not as 1,500."""
    if not re.fullmatch(r"-?\d+\.\d+", word):
        return []
    padded = [word + "0" * n for n in range(8)]
    return [*padded, *(own.replace(".", ",") for own in padded if own[-4:-3] != ".")]


def _as_part(array: pa.Array) -> Part:
    """Numbers and dates keep their type; all else becomes text."""
    kind = array.type
    if pa.types.is_dictionary(kind) and (array.null_count or kind.value_type != pa.string()):
        return _as_part(array.dictionary_decode())
    if pa.types.is_timestamp(kind) and kind.tz:
        return pc.local_timestamp(array), None
    if pa.types.is_float64(kind):
        return pc.if_else(pc.is_nan(array), None, array), None
    if pa.types.is_float32(kind):
        # Through its shortest text, 36.6 stays 36.6 and does not become 36.599998.
        encoded = array.dictionary_encode()
        return _as_part(encoded.dictionary.cast("string").cast("float64").take(encoded.indices))
    if pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array, None
    if pa.types.is_duration(kind):
        return _as_part(pa.array(array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")))
    if pa.types.is_decimal(kind):
        return array.cast("float64" if kind.scale else "int64"), None
    if not pa.types.is_dictionary(kind):
        is_nested = pa.types.is_nested(kind)
        text = _listed(array) if is_nested else array.cast("string")
        if rarely_repeat(text[:SAMPLE_ROWS].to_pylist()):
            return text, None
        array = text.dictionary_encode(null_encoding="encode")
    positions = narrow(array.indices.to_numpy(), len(array.dictionary))
    return array.dictionary, positions


def _listed(array: pa.Array) -> pa.Array:
    """Return nested cells as text, with semicolons between the items of a list."""
    cells = array.to_pylist()
    words = ("; ".join(map(str, c)) if isinstance(c, list) else c and str(c) for c in cells)
    return pa.array((word or None for word in words), "string")


def _joined(name: str, parts: list[Part], origin: Origin) -> Cells:
    values = pa.chunked_array([chunk for chunk, _ in parts] or [pa.array([], "string")])
    index = None
    if any(own is not None for _, own in parts):
        starts = narrow(np.cumsum([0, *(len(chunk) for chunk, _ in parts)]), len(values))
        pieces = (np.arange(len(c), dtype=np.int32) if own is None else own for c, own in parts)
        index = np.concatenate([own + start for own, start in zip(pieces, starts, strict=False)])
    parts.clear()
    if not pa.types.is_string(values.type):
        return Cells(name, values, index, origin)
    values = pa.chunked_array([values.combine_chunks()]) if len(values) < 2**16 else values
    if is_alphanumeric(values):
        return Cells(name, values, index, origin)
    values = pc.utf8_trim_whitespace(values)
    if pc.any(pc.starts_with(values, '="')).as_py():
        # How exports keep a spreadsheet from dropping leading zeros.
        values = pc.replace_substring_regex(values, '^="(.*)"$', r"\1")
    return _blanked(Cells(name, values, index, origin), [""])


def is_alphanumeric(text: pa.ChunkedArray) -> bool:
    """Return whether all text is letters and digits, and so needs no slow cleaning."""
    return pc.all(pc.ascii_is_alnum(text), min_count=0).as_py()


def _blanked(cells: Cells, words: list[str]) -> Cells:
    shortest = pc.min(pc.binary_length(cells.values)).as_py() or 0
    if shortest > max((len(word.encode()) for word in words), default=-1):
        return cells
    is_missing = pc.is_in(cells.values, pa.array(words, "string"))
    if not pc.any(is_missing).as_py():
        return cells
    return replace(cells, values=pc.if_else(is_missing, None, cells.values))
