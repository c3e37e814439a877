"""Disclosure control. Methods declare what their findings hold, and this decides what is published.

The report's figures are drawn from what comes out.
"""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import COUNT_MARK, Count, Findings, Table
from cohortatlas.results.counts import SMALLEST_COUNT, is_small, nearest_ten, next_ten
from cohortatlas.results.suppression import cells_to_withhold, totals_of
from cohortatlas.stats.counting import shares
from cohortatlas.stats.intervals import wilson

APPROXIMATE = (
    "Counts are rounded to about the nearest ten, and rates are those of the rounded counts."
)
ROUNDED_UP = "Counts are rounded up to the next ten, and not shown from 0 to 10."
WHY_APPROXIMATE = (
    "Some counts here are rounded, because exact ones would give away a few patients when "
    "subtracted from totals elsewhere in the report. Their rates are those of the rounded counts, "
    "and may differ from the scores quoted here. The private page has the exact ones."
)


def complete(findings: Findings) -> Findings:
    """The researcher's copy, with nothing withheld."""
    tables = [replace(table, rows=table.contents()) for table in findings.tables]
    return replace(_worded(findings, "{:,}".format), tables=tables)


def disclose(findings: Findings, *, differs_by_few: bool = False) -> Findings:
    """`differs_by_few` says that the study's rows are nearly, but not quite, published elsewhere."""
    lacks_few = differs_by_few or bool(is_small(findings.left_out).any())

    def in_words(count: int) -> str:
        if is_small(count):
            return f"fewer than {SMALLEST_COUNT}"
        if lacks_few and is_small(nearest_ten(count)):
            return "fewer than 15"
        return f"about {nearest_ten(count):,.0f}" if lacks_few else f"{count:,}"

    worded = _worded(findings, in_words)
    tables = [
        disclose_table(table, approximate=lacks_few if table.covers_everyone else differs_by_few)
        for table in findings.tables
    ]
    is_rounded = any(table.caption.endswith(APPROXIMATE) for table in tables)
    trust = [*worded.trust, *[WHY_APPROXIMATE] * is_rounded]
    return replace(worded, trust=trust, tables=tables, private={}, left_out=())


def _worded(findings: Findings, in_words: Callable[[int], str]) -> Findings:
    def word(text: str) -> str:
        return re.sub(rf"{COUNT_MARK}(\d+){COUNT_MARK}", lambda n: in_words(int(n[1])), text)

    answer, methods, *trust = map(word, [findings.answer, findings.methods, *findings.trust])
    return replace(findings, answer=answer, methods=methods, trust=trust)


def disclose_table(table: Table, *, approximate: bool = False) -> Table:
    """Blank small counts, whatever would give them away, and whatever derives from them."""
    exact = table.rows.reset_index(drop=True)
    rows = exact.copy()
    for count in table.counts:
        _publish(count, exact, rows, approximate)

    kept = np.ones(len(rows), bool)
    for basis in table.bases:
        is_few = is_small(_numbers(exact, basis.people))
        kept &= ~is_few | bool(basis.columns)
        for column in rows.columns.intersection(basis.columns):
            digits = basis.harmless_digits
            rows[column] = rows[column].mask(
                is_few, np.nan if digits is None else rows[column].round(digits)
            )

    notes = [ROUNDED_UP] * any(count.entangled for count in table.counts)
    if table.counts and not notes:
        rows["withheld"] = (rows.isna() & exact.notna()).any(axis=1)
        notes = [APPROXIMATE] * approximate
    if notes:
        # A CSV file travels without its caption.
        rows["rounded"] = True
    rows = replace(table, rows=rows[kept]).contents().drop(columns=list(table.private))
    caption = " ".join([table.caption, *notes])
    return replace(table, caption=caption, rows=rows.reset_index(drop=True))


def _publish(count: Count, exact: pd.DataFrame, rows: pd.DataFrame, approximate: bool) -> None:
    """Put a count's public values into `rows`, where its denominator's already are."""
    true = shown = _numbers(exact, count.column)
    total, shown_total = _denominators(count, exact, rows, approximate)
    lacks_total = np.isnan(shown_total) & ~np.isnan(total)
    inherited = np.isnan(_numbers(rows, count.goes_with)) if count.goes_with else lacks_total
    withheld = cells_to_withhold(exact, count, inherited)
    if count.entangled:
        shown = np.where(true < SMALLEST_COUNT, np.nan, next_ten(true))
    elif approximate:
        # Scaled to the rounded denominator, or many sums together would close in on the true one.
        scale = shown_total / np.maximum(total, 1) if count.of else 1
        shown = nearest_ten(true * scale)
        rest = shown_total - shown if count.of else 0
        withheld |= is_small(shown) | is_small(rest)
    is_counted = ~np.isnan(true)
    for column in count.rates:
        correction = _numbers(exact, column) - _plain_rate(column, true, total)
        rate = _corrected(_plain_rate(column, shown, shown_total), correction, shown_total)
        rows[column] = rows[column].mask(is_counted, rate.clip(0, 1))
    rows[count.column] = pd.array(np.where(withheld, np.nan, shown), "Int64")
    for column in rows.columns.intersection([*count.rates, *count.derived]):
        rows[column] = rows[column].mask((withheld | lacks_total) & is_counted)


def _corrected(rate: np.ndarray, correction: np.ndarray, n: np.ndarray) -> np.ndarray:
    """An exact correction, as for censoring, would tell of how many patients it takes account.
    So such a rate has three decimals, or as many as keep it within half a patient."""
    scale = 10 ** np.ceil(np.log10(np.fmax(n, 1_000)))
    return np.where(np.abs(correction) < 1e-9, rate, np.round((rate + correction) * scale) / scale)


def _denominators(
    count: Count, exact: pd.DataFrame, rows: pd.DataFrame, approximate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The true and the published ones."""
    if count.of:
        return _numbers(exact, count.of), _numbers(rows, count.of)
    total = np.full(len(exact), np.nan)
    for members in totals_of(exact, count.adds_up_within[:1] or [()]):
        total[members] = exact[count.column].iloc[members].sum()
    return total, nearest_ten(total) if approximate else total


def _plain_rate(column: str, events: np.ndarray, n: np.ndarray) -> np.ndarray:
    if column.endswith(("_low", "_high")):
        return wilson(events, n)[column.endswith("_high")]
    return shares(events, n)


def _numbers(rows: pd.DataFrame, column: str) -> np.ndarray:
    return rows[column].to_numpy(float, na_value=np.nan)
