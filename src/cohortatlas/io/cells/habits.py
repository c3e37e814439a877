"""Habits of data entry that would mislead if cells were taken at their word."""

import numpy as np
import pyarrow.compute as pc

from cohortatlas.cohort.names import key, words_in
from cohortatlas.cohort.table_specs import setting_for
from cohortatlas.cohort.values import YES_NO
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table, recoded

AT_LIMIT = "beyond a limit of measurement, and read as that limit"
NO_VALUE = "a code such as -9 or 999 far from all other values, and read as missing"
_LIMIT = r"^[<>≤≥]=? ?([−-]?[\d.,]+)$"
_TICKS = {"1", "x", "✓", "✔", "on", *(word for word, number in YES_NO.items() if number)} - {"t"}
_LOW_CODES = {
    -1,
    -2,
    -3,
    -7,
    -8,
    -9,
    *(-d * (10**n - 1) // 9 for d in (7, 8, 9) for n in range(2, 7)),
}
_HIGH_CODES = {d * (10**n - 1) // 9 for d in (7, 8, 9) for n in range(2, 10)}
_HIGH_CODES |= {10**n - less for n in range(2, 10) for less in (2, 3, 0.1)}
_SEXES = [("f", "female", "woman", "women", "w", "girl"), ("m", "male", "man", "men", "boy")]


def at_limits(cells: Cells, table: Table) -> Cells | None:
    """Return the cells with results such as `<5` read as their limit; None if there are none."""
    if not cells.is_text or not (is_limit := cells.matches(_LIMIT)).any():
        return None
    table.note_change(cells, is_limit, AT_LIMIT)
    return cells.with_values(pc.replace_substring_regex(cells.values, _LIMIT, r"\1"))


def without_missing_codes(numbers: np.ndarray, cells: Cells, table: Table) -> np.ndarray:
    """Return the numbers with codes for "no value" as NaN, where they cannot be measurements."""
    if table.is_new or not len(numbers):
        return numbers
    if np.fmin.reduce(numbers) not in _LOW_CODES and np.fmax.reduce(numbers) not in _HIGH_CODES:
        return numbers
    values = np.unique(numbers[~np.isnan(numbers)])
    low, rest = values[values < 0], values[(values >= 0) & ~np.isin(values, list(_HIGH_CODES))]
    if len(rest) < 2:
        return numbers
    # -1 next to 0 or 1 may be a step on a scale.
    is_apart = values[0] <= -7 or (-1 in low and len(rest) >= 5 and rest[0] not in (0, 1))
    has_negatives = not set(low) <= _LOW_CODES
    # 99 is a code on a short scale of whole numbers, but an outlier among other values.
    least = 3 * rest[-1] if np.array_equal(rest, np.round(rest)) else max(3 * rest[-1], 100)
    codes = [] if has_negatives else [*(low if is_apart else []), *values[values > least]]
    codes = [code for code in codes if f"{code:.15g}" not in table.spec.not_missing]
    if not codes:
        return numbers
    table.note_change(cells, is_code := np.isin(numbers, codes), NO_VALUE)
    listed = table.spec.missing.get(cells.name, [])
    table.infer("missing", cells.name, [*listed, *(f"{code:.15g}" for code in codes)])
    return np.where(is_code, np.nan, numbers)


def tick_of(cells: Cells) -> str | None:
    """Return the one word with which a column of tick boxes says yes, if it is one."""
    values = cells.values
    if not 0 < values.null_count < len(values):
        return None
    first = values[pc.index(pc.is_valid(values), True).as_py()].as_py()
    word = key(str(first)).removesuffix(".0")
    # Some survey tools repeat the choice's own words.
    is_choice = len(word) > 3 and words_in(cells.name).endswith(f" {words_in(word)}")
    if (word in _TICKS or is_choice) and not recoded(cells, {word: None}).given.any():
        return word
    return None


def with_sexes_merged(cells: Cells, table: Table) -> Cells:
    """Return the cells with each sex in its commonest spelling, so that F and Female are one."""
    if table.is_new or not cells.is_text:
        return cells
    cells = cells.as_text()
    words = zip(cells.counts(), cells.values.to_pylist(), strict=True)
    ranked = [word for _, word in sorted((pair for pair in words if pair[1]), reverse=True)]
    changes: dict[str, str] = {}
    for spellings in _SEXES:
        if commonest := next((word for word in ranked if key(word) in spellings), None):
            changes |= dict.fromkeys(spellings, commonest)
    own = setting_for(cells.name, table.spec.recode) or {}
    own = {old: changes.get(key(new), new) for old, new in own.items()}
    if changes:
        kept = {old: new for old, new in changes.items() if old not in map(key, own)}
        table.infer("recode", cells.name, kept | own)
    return recoded(cells, changes) if changes else cells
