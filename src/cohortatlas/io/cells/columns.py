"""What a column holds: numbers, categories, dates or free text."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import key
from cohortatlas.cohort.table_specs import ColumnType, JoinSpec, PatientsSpec, setting_for
from cohortatlas.cohort.values import YES_NO, label_for
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import as_datetimes, holds_dates, read_days
from cohortatlas.io.cells.habits import (
    NEGATIVE,
    at_limits,
    holds_pairs,
    tick_of,
    with_sexes_merged,
    without_brackets,
    without_missing_codes,
    without_unit,
)
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.cells.times import may_be_serial_dates, read_times, start_of_days
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table, recoded

MAX_INFERRED_CATEGORIES = 200
MAX_CATEGORIES = 5_000
FEW = 10
# Results beyond a limit of detection, numbers with their units, and a spreadsheet's errors.
_NEARLY_A_NUMBER = r"^([<>≤≥$€£]=? ?[\d.,]+|-?[\d.,]+( ?[%€]| [\pL°/]{1,7})|#[A-Z/0]+[!?])$"
# A number among any other signs, such as `11.2*`. A few of these may be grades, such as `2+`.
_AMONG_SIGNS = r"^[^\pL\d]*\d[\d.,·]*[^\pL\d]*$"


def typed(cells: Cells, table: Table) -> pd.Series:
    """Return the column in a dtype that says its type. What the config declares always wins.

    An undeclared column of numbers with doubtful cells stays text, and its fault is kept in the
    table's `faults`. Extracts have many such columns, and most are never used.
    """
    spec, name = table.spec, cells.name
    if pair := setting_for(name, spec.yes_no):
        return _yes_or_no(cells.as_text(), table, *pair)
    declared = setting_for(name, spec.types)
    if isinstance(spec, PatientsSpec) and spec.sex and key(spec.sex) == key(name):
        cells, declared = with_sexes_merged(cells, table), declared or "category"
    if setting_for(name, spec.order):
        declared = declared or "category"
    is_patients = isinstance(spec, PatientsSpec | JoinSpec)
    if is_patients and not declared and (tick := tick_of(cells)) and _blanks(cells, table).any():
        table.infer("yes_no", name, (tick, ""))
        return _yes_or_no(cells.as_text(), table, tick, "")
    if declared in (None, "number"):
        cells = without_signs(_with_words_as_numbers(cells, bool(declared)), table, bool(declared))
    kind = declared or inferred_type(cells)
    if not declared and kind in ("category", "text") and holds_pairs(cells, table):
        # A few may be grades, such as 20/40 for sight. More would be categories without an order.
        kind = "text" if cells.distinct().given.sum() > FEW else kind
    if kind == "number":
        try:
            numbers = _numbers(cells, table)
        except InputError as fault:
            if declared:
                raise
            table.faults[name] = _with_all_strays(fault, cells, table)
        else:
            if declared or not may_be_serial_dates(name, numbers):
                return pd.Series(cells.spread(compact(numbers).to_numpy()))
            if start_of_days(name, numbers, table) in (None, "index"):
                return pd.Series(cells.spread(numbers))
            kind = "date"
    if kind == "date":
        # A column that was only seen to hold dates need not be readable: it is never a feature.
        with suppress(*([] if declared else [InputError])):
            times = read_times(cells, table)
            is_dated = times.clock in ("calendar", "empty")
            return pd.Series(as_datetimes(times.days if is_dated else read_days(cells, table)))
    if kind == "category" or (kind == "text" and not declared and name in table.orders):
        return _in_order(_categories(cells.as_text()), cells, table)
    return cells.as_text().in_rows().to_pandas()


def without_signs(cells: Cells, table: Table, declared: bool) -> Cells:
    """Return a column of numbers without its brackets for negatives, and its one unit."""
    signed, is_negative = without_brackets(cells)
    if is_negative is not None:
        # `(1)` to `(5)` alone are labels.
        are_labels = np.array_equal(cells.matches(r"^\(\d\)$"), cells.given)
        if declared or (not are_labels and inferred_type(without_unit(signed)) == "number"):
            table.note_change(cells, is_negative, NEGATIVE)
            cells = signed
    return without_unit(cells)


def _numbers(cells: Cells, table: Table) -> np.ndarray:
    try:
        numbers = read_numbers(cells, table)
    except InputError:
        if not (limited := at_limits(cells, table)):
            raise
        numbers = read_numbers(limited, table)
    return without_missing_codes(numbers, cells, table)


def _with_all_strays(fault: InputError, cells: Cells, table: Table) -> str:
    """Return the fault's words with the column's other strays, so that one edit mends them all."""
    cells = cells.as_text()
    is_stray = cells.given & ~looks_numeric(cells) & ~cells.matches(r"^[<>≤≥]=? ?[\d.,]+$")
    strays = table.strays[cells.name] = cells.values.filter(is_stray).to_pylist()
    listed = ", ".join(repr(word[:30]) for word in strays[:20])
    return f"{fault} Its words include {listed}." if len(strays) > 1 else str(fault)


def _in_order(column: pd.Series, cells: Cells, table: Table) -> pd.Series:
    """Return the categories in the order that the config gives, or else the file."""
    order = setting_for(cells.name, table.spec.order)
    if not order and cells.name in table.orders and not table.is_new:
        recode = setting_for(cells.name, table.spec.recode) or {}
        levels = [setting_for(level, recode) or level for level in table.orders[cells.name]]
        order = list(filter(None, (label_for(level, column.cat.categories) for level in levels)))
        table.infer("order", cells.name, order := list(dict.fromkeys(order)))
        if cells.name in table.labelled and setting_for(cells.name, table.spec.ranked) is None:
            table.infer("ranked", cells.name, entry=False)
    if not order:
        return column
    known = list(column.cat.categories)
    listed = list(dict.fromkeys(label_for(level, known) or level for level in order))
    if (others := [label for label in known if label not in listed]) and not table.is_new:
        cells.refuse_row(
            int(column.isin(others).argmax()), "{value} is not in its `order`. Add it there."
        )
    return column.cat.set_categories([*listed, *others], ordered=True)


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
        # As pandas.to_numeric would, which takes longer than parsing a column of flags does.
        low, high = numbers.min(), numbers.max()
        for kind in (np.int8, np.int16, np.int32, np.int64):
            if np.iinfo(kind).min <= low and high < np.iinfo(kind).max + 1.0:
                return pd.Series(numbers.astype(kind))
    return pd.Series(numbers)


def _blanks(cells: Cells, table: Table) -> np.ndarray:
    """Return the rows in which nothing was written, not even a word such as NA."""
    written = cells if cells.header else table.raw(cells.name)
    return ~written.spread(written.given)


def _yes_or_no(cells: Cells, table: Table, yes: str, no: str) -> pd.Series:
    # Beside a tick box's blank, other files may spell out their yes and no.
    usual = {n: [str(n), *(word for word in YES_NO if YES_NO[word] == n)] for n in (0, 1)}
    words = ([yes], [no]) if no else ([yes, *usual[1]], usual[0])
    is_yes, is_no = (cells.given & ~recoded(cells, dict.fromkeys(own)).given for own in words)
    if (is_other := cells.given & ~is_yes & ~is_no).any():
        cells.refuse(
            is_other,
            f"{{value}} is neither {yes} nor {no or 'blank'}, as `yes_no` has it. If it means "
            "that there is no value, list it under `missing`.",
        )
    answers = cells.spread(np.where(cells.given, is_yes, np.nan))
    return compact(answers if no else np.where(_blanks(cells, table), 0, answers))


def _with_words_as_numbers(cells: Cells, declared: bool) -> Cells:
    """Yes and no count as 1 and 0 where a column mixes the two ways, or is declared a number."""
    if cells.is_text and len(cells.values) < 2**16:
        words = {word.lower() for word in cells.values.unique()[:50].drop_null().to_pylist()}
        if words & YES_NO.keys() and words <= {"0", "1", *YES_NO}:
            needed = declared or words & {"0", "1"}
            return recoded(cells, {w: str(n) for w, n in YES_NO.items()}) if needed else cells
    return cells


def inferred_type(cells: Cells) -> ColumnType:
    """Return what most of a column's cells are."""
    if holds_dates(cells):
        return "date"
    if np.array_equal(looks_numeric(cells), cells.given):
        return "number"
    cells = cells.distinct()
    counts, is_number = cells.counts(), looks_numeric(cells)
    nearly = is_number | cells.matches(_NEARLY_A_NUMBER)
    if (is_marked := cells.matches(_AMONG_SIGNS)).sum() > FEW:
        nearly |= is_marked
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
