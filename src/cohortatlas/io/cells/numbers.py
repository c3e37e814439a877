"""Numbers as people write them: with either decimal mark, and with thousands set off."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

_SPACES = " '\u2019\u00a0\u2009\u202f"
_OTHER = {".": ",", ",": "."}
_WRITTEN_WITH = {
    mark: rf"^[+−–-]?((\d+|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, other in _OTHER.items()
}
_EITHER_WAY = r"^[+−–-]?[1-9]\d{0,2}[.,]\d{3}$"
_SAMPLE = 200


def looks_numeric(cells: Cells) -> np.ndarray:
    """Return, for each value, whether it is a number under some decimal mark."""
    if _plain(cells) is not None:
        return cells.given
    return cells.matches("|".join(_WRITTEN_WITH.values()))


def read_numbers(cells: Cells, table: Table) -> np.ndarray:
    """Return a float for each value, NaN if missing. Anything else is refused."""
    numbers = _plain(cells)
    if numbers is None or (cells.is_text and not _points_are_decimal(cells, table)):
        cells = cells if cells.is_text else cells.with_values(cells.values.cast("string"))
        mark = _decimal_mark(cells, table)
        if (is_bad := cells.given & ~cells.matches(_WRITTEN_WITH[mark])).any():
            refuse_words(cells, is_bad)
        text = pc.replace_substring_regex(cells.values, f"[{_OTHER[mark]}{_SPACES}]", "")
        text = pc.replace_substring(pc.replace_substring(text, mark, "."), "−", "-")
        text = pc.replace_substring(text, "–", "-")
        numbers = text.cast("float64").to_numpy()
    if np.isinf(numbers).any():
        refuse_words(cells, np.isinf(numbers))
    return numbers


def refuse_words(cells: Cells, is_word: np.ndarray) -> None:
    """Raise an error for the first cell that is not a number."""
    cells.refuse(
        is_word,
        "{value} is not a number like the others. If it means that there is no value, list it "
        "under `missing`; if it stands for a number, give that under `recode`; if the column "
        "holds categories, declare that under `types`; if it is not needed, list it under `ignore`.",
    )


def _plain(cells: Cells) -> np.ndarray | None:
    if not pa.types.is_temporal(cells.values.type):
        with suppress(pa.ArrowInvalid):
            # Failing is slow, so a few values go first.
            cells.values[:_SAMPLE].cast("float64", safe=False)
            return cells.values.cast("float64", safe=False).to_numpy()
    return None


def _points_are_decimal(cells: Cells, table: Table) -> bool:
    """The quick answer for most columns: there is no point, or an early one is plainly decimal."""
    pointed = cells.values.filter(pc.match_substring(cells.values, "."))[:_SAMPLE]
    if len(pointed) and pc.all(pc.match_substring_regex(pointed, _EITHER_WAY)).as_py():
        return False
    if len(pointed):
        table.inferred.setdefault("decimal", ".")
    return True


def _decimal_mark(cells: Cells, table: Table) -> str:
    shown = _marks_shown(cells)
    unclear = cells.matches(_EITHER_WAY)
    if unclear.any() and not any(shown.values()):
        further = map(_marks_shown, filter(lambda other: other.is_text, table.throughout(cells)))
        shown = next((marks for marks in further if any(marks.values())), shown)
    if any(shown.values()):
        table.inferred.setdefault("decimal", mark := max(shown, key=shown.__getitem__))
        return mark
    if table.spec.decimal or not unclear.any():
        return table.spec.decimal or "."
    elsewhere = _marks_in(table)
    if len(elsewhere) == 1:
        return table.inferred.setdefault("decimal", elsewhere.pop())
    if table.separator == ";" or cells.matches(",").any():
        cells.refuse(
            unclear,
            '{value} may have decimals or thousands. Set `decimal: "."` or `decimal: ","` for '
            "this table.",
        )
    return "."


def _marks_shown(cells: Cells) -> dict[str, int]:
    """How many values make sense under only one mark."""
    fits = {mark: cells.matches(pattern) for mark, pattern in _WRITTEN_WITH.items()}
    return {mark: int(np.sum(fits[mark] & ~fits[other])) for mark, other in _OTHER.items()}


def _marks_in(table: Table) -> set[str]:
    """The marks that the table's columns of numbers show."""
    marks = {table.inferred["decimal"]} if "decimal" in table.inferred else set()
    for cells in map(table.column, table.names):
        sample = cells.with_values(cells.values[: 10 * _SAMPLE])
        if cells.is_text and np.array_equal(looks_numeric(sample), sample.given):
            marks.update(mark for mark, count in _marks_shown(sample).items() if count)
    return marks
