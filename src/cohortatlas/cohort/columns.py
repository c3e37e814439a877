"""What a column holds: numbers, categories or free text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import key
from cohortatlas.cohort.spec import TableSpec
from cohortatlas.errors import InputError

# "None" is left out on purpose: in clinical tables it is an answer, not a gap.
MISSING_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
MAX_CATEGORIES = 200
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def as_text(cells: pa.ChunkedArray, spec: TableSpec) -> pa.ChunkedArray:
    """Cells as trimmed text, with the missing-value words as nulls."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.is_in(text, pa.array([*MISSING_WORDS, *spec.missing])), None, text)


def typed(cells: pa.ChunkedArray, name: str, spec: TableSpec) -> pd.Series:
    """A column of numbers, of categories (category dtype) or of free text (str dtype)."""
    text = as_text(cells, spec)
    declared = spec.types.get(name)
    if declared in (None, "number"):
        is_number = pc.match_substring_regex(pc.unique(text).drop_null(), _NUMBER)
        if pc.all(is_number, min_count=0).as_py():
            return _compact(text.cast(pa.float64()).to_numpy())
        is_number = pc.match_substring_regex(text, _NUMBER)
        if declared or pc.mean(is_number).as_py() > 0.5:
            row = pc.index(is_number, False).as_py()
            raise InputError(
                f"{spec.path}, column '{name}', row {row + 1} below the header: "
                f"{text[row].as_py()!r} is not a number. If it means that there is no value, list "
                f"it under `missing`; if the column holds categories, declare that under `types`."
            )
    if declared == "text" or (not declared and len(pc.unique(text)) > MAX_CATEGORIES):
        return text.to_pandas()
    return _merge_spellings(text.to_pandas().astype("category"))


def _compact(numbers: np.ndarray) -> pd.Series:
    """Whole numbers without gaps take a byte or two, which matters in wide tables of flags."""
    return pd.to_numeric(pd.Series(numbers), downcast="integer")


def _merge_spellings(categories: pd.Series) -> pd.Series:
    """Give `admit` and `Admit` the commoner spelling."""
    spellings: dict[str, str] = {}
    for category in categories.value_counts().index:
        spellings.setdefault(key(category), category)
    return categories.map(lambda c: spellings[key(c)], na_action="ignore").astype("category")


def is_row_number(column: pd.Series) -> bool:
    """Whether the column merely counts rows, as an exported index does."""
    if str(column.name).startswith("Unnamed: "):
        return True
    is_whole = pd.api.types.is_integer_dtype(column)
    return is_whole and len(column) >= 20 and column.is_monotonic_increasing and column.is_unique
