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
TWO_NUMBERS = "pairs such as 120/80, and not read as numbers (give each its own column)"
NEGATIVE = "in brackets, and read as negative"
_BRACKETED = r"^([$€£] ?)?\( ?([$€£]?[\d.,]*\d ?[%€]?) ?\)$"
_LIMIT = r"^[<>≤≥]=? ?([−–-]?[\d.,]+)$"
_SPACE = "[ \u00a0\u202f]?"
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
_SURVEY_CODES = {7, 8, 9}
_STEPS, _SPIKE, _MANY = 4, 5, 20
_SEXES = [("f", "female", "woman", "women", "w", "girl"), ("m", "male", "man", "men", "boy")]


def at_limits(cells: Cells, table: Table) -> Cells | None:
    """Return the cells with results such as `<5` read as their limit; None if there are none."""
    if not cells.is_text or not (is_limit := cells.matches(_LIMIT)).any():
        return None
    table.note_change(cells, is_limit, AT_LIMIT)
    return cells.with_values(pc.replace_substring_regex(cells.values, _LIMIT, r"\1"))


def without_brackets(cells: Cells) -> tuple[Cells, np.ndarray | None]:
    """Return the cells with `(3.9)` as -3.9, and which they were, unless others have a minus sign."""
    if not cells.is_text or not pc.any(pc.ends_with(cells.values, ")")).as_py():
        return cells, None
    if (
        not (is_negative := cells.matches(_BRACKETED)).any()
        or cells.matches(r"^\W*[−–-].?[\d.,]*[1-9]").any()
    ):
        return cells, None
    signed = pc.replace_substring_regex(cells.values, _BRACKETED, r"\1-\2")
    return cells.with_values(signed), is_negative


def without_unit(cells: Cells) -> Cells:
    """Return the cells without a per cent or currency sign, if all are numbers with the same one."""
    if not cells.is_text or not cells.given.any():
        return cells
    first = cells.values[int(cells.given.argmax())].as_py()
    if not (sign := next((sign for sign in "%$€£" if sign in first), None)):
        return cells
    unit, start, number = f"[{sign}]", r"^([<>≤≥]=? ?)?[−–-]?", r"[\d.,]*\d"
    pattern = rf"{start}({unit}{_SPACE}-?{number}|{number}{_SPACE}{unit})$"
    # Words are left for `missing`, but `12` beside `12%` or `0-10%` is of another kind.
    if (cells.matches(r"\d") != cells.matches(pattern)).any() or not cells.matches(pattern).any():
        return cells
    return cells.with_values(
        pc.replace_substring_regex(cells.values, f"{_SPACE}{unit}{_SPACE}", "")
    )


def without_missing_codes(numbers: np.ndarray, cells: Cells, table: Table) -> np.ndarray:
    """Return the numbers with codes for "no value" as NaN, where they cannot be measurements."""
    if table.is_new or not len(numbers):
        return numbers
    top = np.fmax.reduce(numbers)
    if not (np.fmin.reduce(numbers) in _LOW_CODES or top in _HIGH_CODES or top in _SURVEY_CODES):
        return numbers
    is_known = ~np.isnan(numbers)
    values, places = np.unique(numbers[is_known], return_inverse=True)
    counts = np.bincount(places, cells.counts()[is_known])
    low = max(_n_negative_codes(values, counts), _n_codes(-values[::-1], counts[::-1], -1))
    high = len(values) - _n_codes(values[low:], counts[low:], 1)
    high -= _n_survey_codes(values[low:high], counts[low:high])
    codes = [*values[:low], *values[high:]]
    codes = [code for code in codes if f"{code:.15g}" not in table.spec.not_missing]
    if not codes:
        return numbers
    table.note_change(cells, is_code := np.isin(numbers, codes), NO_VALUE)
    listed = table.spec.missing.get(cells.name, [])
    table.infer("missing", cells.name, [*listed, *(f"{code:.15g}" for code in codes)])
    return np.where(is_code, np.nan, numbers)


def _n_negative_codes(values: np.ndarray, counts: np.ndarray) -> int:
    """Count the negative values if they are all codes, in a column that has no other use for a sign."""
    low, rest = values[values < 0], values[values >= 0]
    if not len(low) or len(rest) < 2 or not set(low) <= {*_LOW_CODES, -4, -5, -6}:
        return 0
    is_apart = rest[0] - low[-1] > _STEPS * max(np.median(np.diff(rest[:5])), 1)
    is_apart &= low[0] <= -7 or (-1 in low and len(rest) >= 5)
    # A quantity that often reaches -7 is sometimes -4, -5 or -6.
    is_heaped = counts[values <= -7].sum() >= _SPIKE and set(low) <= _LOW_CODES
    is_alone = low[-1] <= -7 and counts[values >= 0].sum() >= _MANY
    return len(low) if is_apart or is_heaped or is_alone else 0


def _n_survey_codes(values: np.ndarray, counts: np.ndarray) -> int:
    """Count the 7, 8 and 9 beyond a short scale of answers. Counts would thin out, not break off."""
    scale, codes = values[values < 6], values[values >= 6]
    if len(scale) < 2 or not len(codes) or not set(codes) <= _SURVEY_CODES:
        return 0
    is_scale = scale[0] in (0, 1) and (np.diff(scale) == 1).all()
    breaks_off = counts[len(scale) - 1] >= max(_MANY, counts[len(scale) :].sum())
    return len(codes) if is_scale and breaks_off else 0


def _n_codes(values: np.ndarray, counts: np.ndarray, sign: int) -> int:
    """Count the codes at the top of sorted values, which are negated if the sign is -1.

    A code lies further out than the tail of the others would lead, or is a spike beyond them.
    """
    codes, first = _HIGH_CODES if sign > 0 else _LOW_CODES, len(values)
    while first > 2 and sign * values[first - 1] in codes:
        first -= 1
    for cut in range(first, len(values)):
        code, rest, weights = values[cut], values[:cut], counts[:cut]
        reach = max(np.abs(rest).max(), np.ptp(rest))
        middle, high = abs(np.quantile(rest, [0.5, 0.99], weights=weights, method="inverted_cdf"))
        # By ratios, since stays and laboratory values have long tails, which may well reach 99.
        tail = ((reach + 1) / (middle + 1)) ** (2 if code < 100 else 1)
        is_far = code > 3 * reach and (code + 1) / (reach + 1) > tail
        # Few real outliers land on three equal digits, so these are judged by the bulk of the values.
        is_far |= code >= 100 and code / (reach + 1) > max((high + 1) / (middle + 1), 2)
        # A lone 99 is a code on a short scale of whole numbers, but an outlier among other values.
        is_far &= code >= 100 or sign < 0 or np.array_equal(rest, np.round(rest))
        heap = counts[cut:][values[cut:] <= code + 2].sum()
        is_beyond = code - rest[-1] > _STEPS * np.diff(rest[-5:]).max()
        if is_far or (is_beyond and heap >= _SPIKE * weights[-5:].mean()):
            return len(values) - cut
    return 0


def holds_pairs(cells: Cells, table: Table) -> bool:
    """Return whether most cells hold two numbers, as blood pressures do, and if so note them."""
    is_pair = cells.matches(r"^\d+ ?/ ?\d+( ?mm ?Hg)?$")
    if not is_pair.any() or cells.counts() @ is_pair <= cells.counts() @ cells.given / 2:
        return False
    table.note_change(cells, is_pair, TWO_NUMBERS)
    return True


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
