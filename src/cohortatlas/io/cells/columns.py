"""What a column holds: numbers, categories, dates or free text."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import key
from cohortatlas.cohort.table_specs import ColumnType, setting_for
from cohortatlas.cohort.values import YES_NO
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import as_datetimes, holds_dates, read_days
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table, recoded

MAX_INFERRED_CATEGORIES = 200
MAX_CATEGORIES = 5_000
FEW = 10
# Results beyond a limit of detection, numbers with their units, and a spreadsheet's errors.
_NEARLY_A_NUMBER = r"^([<>≤≥$€£]=? ?[\d.,]+|-?[\d.,]+( ?[%€]| [\pL°/]{1,7})|#[A-Z/0]+[!?])$"


def typed(cells: Cells, table: Table) -> pd.Series:
    """Return the column in a dtype that says its type. What the config declares always wins.

    An undeclared column of numbers with doubtful cells stays text, and its fault is kept in the
    table's `faults`. Extracts have many such columns, and most are never used.
    """
    if pair := setting_for(cells.name, table.spec.yes_no):
        return _yes_or_no(cells.as_text(), *pair)
    declared = setting_for(cells.name, table.spec.types)
    if declared in (None, "number"):
        cells = _with_words_as_numbers(cells, bool(declared))
    kind = declared or _inferred(cells)
    if kind == "number":
        try:
            return pd.Series(cells.spread(compact(read_numbers(cells, table)).to_numpy()))
        except InputError as fault:
            if declared:
                raise
            table.faults[cells.name] = str(fault)
    if kind == "date":
        # A column that was only seen to hold dates need not be readable: it is never a feature.
        with suppress(*([] if declared else [InputError])):
            return pd.Series(as_datetimes(read_days(cells, table)))
    if kind == "category":
        return _categories(cells.as_text())
    return cells.as_text().in_rows().to_pandas()


def type_of(column: pd.Series) -> ColumnType:
    """Return the type that a column's dtype stands for."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_datetime64_dtype(column):
        return "date"
    return "number" if pd.api.types.is_numeric_dtype(column) else "text"


def compact(numbers: np.ndarray) -> pd.Series:
    """Return the numbers in the smallest dtype, which matters in wide tables of flags."""
    if len(numbers) and np.array_equal(numbers, np.round(numbers)):
        return pd.to_numeric(pd.Series(numbers), downcast="integer")
    return pd.Series(numbers)


def _yes_or_no(cells: Cells, yes: str, no: str) -> pd.Series:
    is_yes, is_no = (cells.given & ~recoded(cells, {word: None}).given for word in (yes, no))
    if (is_other := cells.given & ~is_yes & ~is_no).any():
        cells.refuse(
            is_other,
            f"{{value}} is neither {yes} nor {no}, as `yes_no` has it. If it means that there is no "
            "value, list it under `missing`.",
        )
    return compact(cells.spread(np.where(cells.given, is_yes, np.nan)))


def _with_words_as_numbers(cells: Cells, declared: bool) -> Cells:
    """Yes and no count as 1 and 0 where a column mixes the two ways, or is declared a number."""
    if cells.is_text and len(cells.values) < 2**16:
        words = {word.lower() for word in cells.values.unique()[:50].drop_null().to_pylist()}
        if words & YES_NO.keys() and words <= {"0", "1", *YES_NO}:
            needed = declared or words & {"0", "1"}
            return recoded(cells, {w: str(n) for w, n in YES_NO.items()}) if needed else cells
    return cells


def _inferred(cells: Cells) -> ColumnType:
    if holds_dates(cells):
        return "date"
    if np.array_equal(looks_numeric(cells), cells.given):
        return "number"
    cells = cells.distinct()
    counts, is_number = cells.counts(), looks_numeric(cells)
    nearly = is_number | cells.matches(_NEARLY_A_NUMBER)
    is_word = cells.given & ~nearly
    # Read as categories, a column of numbers would silently lose its order to one stray word.
    is_graded = cells.matches(r"^\d$")[nearly].all()
    most_rows = counts[nearly].sum() > counts[is_word].sum()
    if (most_rows or (nearly.sum() > is_word.sum() and not is_graded)) and (
        is_number.any() or nearly.sum() > FEW
    ):
        return "number"
    distinct, filled = cells.given.sum(), counts[cells.given].sum()
    is_free = distinct > MAX_INFERRED_CATEGORIES or distinct > max(FEW, filled / 2)
    return "text" if is_free else "category"


def _categories(cells: Cells) -> pd.Series:
    """`admit` and `Admit` get the commoner spelling, and 1.0 is 1."""
    if len(cells.values) > MAX_CATEGORIES:
        raise InputError(
            f"{cells.origin.path}, column '{cells.name}' has {len(cells.values):,} categories; the "
            f"limit is {MAX_CATEGORIES:,}. Group them, or give them as a table of events.",
            public=f"{cells.public_place}: there are over {MAX_CATEGORIES:,} categories.",
        )
    written = cells.values.to_pylist()
    words = [w and re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(w.split())) for w in written]
    uses: Counter[str] = Counter()
    for word, count in zip(words, cells.counts(), strict=True):
        uses.update({word: count} if word else {})
    spellings = {key(word): word for word in sorted(uses, key=lambda word: (uses[word], word))}
    categories = pd.Index(sorted(spellings.values()), dtype="str")
    codes = categories.get_indexer([word and spellings[key(word)] for word in words])
    return pd.Series(pd.Categorical.from_codes(cells.spread(codes.astype(np.int16)), categories))
