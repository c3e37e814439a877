"""One column read as numbers, as yes/no, or as labels."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_dtype, is_numeric_dtype

from cohortatlas.cohort.names import find, key
from cohortatlas.errors import InputError

YES_NO = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}
# How survey tools word a tick box.
YES_NO |= dict.fromkeys(["checked", "ticked", "selected"], 1)
YES_NO |= dict.fromkeys(["unchecked", "unticked", "unselected", "not checked", "not selected"], 0)


def holds_numbers(column: pd.Series) -> bool:
    """Return whether a column holds numbers, or words for yes and no."""
    if is_numeric_dtype(column):
        return True
    # A lone F or N is as likely to mean female or normal, and there are no other words to tell.
    words = {key(str(word)) for word in column.dropna().unique()}
    return words <= YES_NO.keys() and words not in ({"f"}, {"n"})


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return floats with NaN for missing values; yes is 1 and no is 0."""
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if is_datetime64_dtype(column):
        raise InputError(
            f"Column '{column.name}' must hold numbers or yes/no here, not dates.",
            public=f"{_public_name(column)} must hold numbers or yes/no here, not dates.",
        )
    codes, words = pd.factorize(column)
    numbers = [number_in(str(word)) for word in words]
    if None in numbers:
        raise InputError(
            f"Column '{column.name}' must hold numbers or yes/no here, but it holds "
            f"{words[numbers.index(None)]!r}. To use a category as yes/no, define a flag with "
            f"`where: \"{column.name} == '...'\"`.",
            public=f"{_public_name(column)} must hold numbers or yes/no here, not words.",
        )
    return np.array([*numbers, np.nan], np.float64)[codes]


def number_in(word: str) -> float | None:
    """Return the number that a word stands for, if any: 1 for `01`, `1.0` and `yes`."""
    return float(word) if re.fullmatch(r"-?\d+(\.\d+)?", word.strip()) else YES_NO.get(key(word))


def label_for(word: str, labels: Sequence[str]) -> str | None:
    """Return the label that a word in the config means: itself, or the same number or yes or no."""
    if label := find(word, labels):
        return label
    numbers = {number_in(label): label for label in labels}
    is_yes_no = numbers.keys() <= {0, 1} and [*map(key, labels)] not in (["f"], ["n"])
    if None in numbers or (key(word) in YES_NO and not is_yes_no):
        return None
    return numbers.get(number_in(word))


def as_flag(column: pd.Series) -> np.ndarray:
    """Return 1, 0, or NaN for unknown."""
    numbers = as_numbers(column)
    other = numbers[(numbers != 0) & (numbers != 1) & ~np.isnan(numbers)]
    if len(other):
        raise InputError(
            f"Column '{column.name}' must be yes/no here, but it holds {other[0]:g}. Say which "
            f"value is yes and which is no in its table, such as `yes_no: {{{column.name}: [1, 2]}}`, "
            f'or define a flag, such as `where: "{column.name} == 1"`.',
            public=f"{_public_name(column)} must be yes/no here, but holds other numbers.",
        )
    return numbers


def _public_name(column: pd.Series) -> str:
    """Name a column, unless it is a measurement, whose name may come from a file's cells."""
    return "A measurement" if column.index.nlevels > 1 else f"Column '{column.name}'"


def as_labels(column: pd.Series) -> pd.Categorical:
    """Return categories as text, with none unused, in their own order or else sorted.

    Whole numbers have no decimal point.
    """
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return pd.Categorical(column).remove_unused_categories()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "str":
        codes, used = pd.factorize(column)
        ranks, labels = pd.factorize(used.astype("str"), sort=True)
        return pd.Categorical.from_codes(np.append(ranks, -1)[codes], labels)
    if not is_numeric_dtype(column):
        codes, labels = pd.factorize(column.astype("str"), sort=True)
        return pd.Categorical.from_codes(codes, labels)
    codes, numbers = pd.factorize(as_numbers(column), sort=True)
    return pd.Categorical.from_codes(codes, pd.Index([f"{n:.15g}" for n in numbers], dtype="str"))


def is_flag(values: np.ndarray) -> bool:
    """Return whether every known value is 1 or 0."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
