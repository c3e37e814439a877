"""The published form of a table's numbers."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import NOTE, Count, Table
from cohortatlas.disclosure.policy import Policy
from cohortatlas.stats.counting import shares
from cohortatlas.stats.intervals import wilson

THIRD_DECIMAL_PEOPLE = 100
LEAST_MARGIN_OF_VISITS = 5
"""Per cent. It leaves room for a few people's many visits under the same bound as nobody's."""


def disclose_table(table: Table, policy: Policy) -> Table:
    """Suppress and round a table's numbers. Rows that remain keep their position as their index."""
    exact = table.rows.reset_index(drop=True)
    if policy.is_exact:
        return replace(table, rows=_without_helpers(exact))
    rows, least, most = exact.copy(), exact.copy(), exact.copy()
    for estimate in table.estimates:
        people = _numbers(exact, estimate.people)
        spread = _numbers(exact, estimate.spread) if estimate.spread else None
        for column in rows.columns.intersection(estimate.columns):
            rows[column] = coarsened(_numbers(exact, column), people, policy, spread)
    notes: dict[str, np.ndarray] = {}
    # Where rows are visits, every note is of people, or the odd one would show who has many.
    are_people = not any(
        (_numbers(exact, count.column) > _numbers(exact, count.people)).any()
        for count in table.counts
    )
    for count in table.counts:
        least[count.column], most[count.column] = _publish(
            count, exact, rows, notes, policy, are_people
        )
    noted = {name + NOTE: own for name, own in notes.items() if (own != "").any()}
    rows = rows.copy().join(pd.DataFrame(noted, rows.index, dtype="str").replace("", None))
    if table.formula:
        estimated = {column for estimate in table.estimates for column in estimate.columns}
        for column, values in resolve_name(table.formula)(least, most).items():
            rows[column] = values.fillna(rows[column]) if column in estimated else values
    rows = _without_helpers(rows).drop(columns=list(table.private))
    if any(count.column in rows for count in table.counts):
        is_blank = (rows.isna() & exact.notna().reindex_like(rows).eq(True)).any(axis=1)
        # A CSV file travels without the page that explains it.
        rows = rows.assign(withheld=is_blank, rounded=policy.round_to > 1)
    if table.rows_rest_on:
        rows = rows[~policy.too_few(exact[table.rows_rest_on])]
    return replace(table, rows=rows)


def coarsened(
    values: np.ndarray, people: np.ndarray, policy: Policy, spread: np.ndarray | None = None
) -> np.ndarray:
    """Blank the estimates that rest on too few people, and round the others.

    A score keeps two or three decimals. A value with a `spread` is rounded to about as much as
    `round_to` people could move it, so its digits tell no more than a rounded count's.
    """
    if spread is None:
        scale = np.where(people >= THIRD_DECIMAL_PEOPLE, 1_000.0, 100.0)
    else:
        step = spread * np.clip(policy.round_to / np.fmax(people, 1), 0.01, 0.2)
        # Risks that are all but 0 may have a spread whose inverse overflows.
        scale = 10 ** -np.round(np.log10(np.where(step > 0, np.fmax(step, 1e-30), 1e-3)))
    return np.where(people >= policy.threshold, np.round(values * scale) / scale + 0.0, np.nan)


def _publish(
    count: Count,
    exact: pd.DataFrame,
    rows: pd.DataFrame,
    notes: dict[str, np.ndarray],
    policy: Policy,
    are_people: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Put a count and its rates into `rows`, where its denominator already is, and fill `notes`.

    Returns the least and the most that a reader can take the count to be.
    """
    true, few, unknown = (
        _numbers(exact, count.column),
        policy.threshold - 1,
        np.full(len(rows), np.nan),
    )
    total, shown_total = (_numbers(f, count.of) if count.of else unknown for f in (exact, rows))
    is_counted = ~np.isnan(true)
    is_low = is_counted & ~(_numbers(exact, count.people) >= policy.threshold)
    is_high = np.zeros(len(rows), bool)
    if count.others:
        is_high = is_counted & ~is_low & ~(_numbers(exact, count.others) >= policy.threshold)
    shown = np.where(is_low | is_high, np.nan, policy.rounded(true))
    rows[count.column] = pd.array(shown, "Int64")

    # A few people may have many visits, and then no bound on the visits is known.
    is_at_most, is_at_least = is_low & (true <= few), is_high & (total - true <= few)
    least_total = shown_total - policy.round_to // 2
    floor = np.floor((least_total - few) / policy.round_to) * policy.round_to
    notes[count.column] = np.select(
        [is_low & are_people, is_low, is_high & are_people & (floor > few), is_high],
        [f"≤{few}", f"≤{few} people", [f"≥{n:.0f}" for n in floor], f"all but ≤{few} people"],
        "",
    )

    # The next whole per cent above the largest share that so few can be.
    margin = np.floor(100 * shares(np.full(len(rows), few), least_total)) + 1
    margin = margin if are_people else np.maximum(margin, LEAST_MARGIN_OF_VISITS)
    for column in count.rates:
        rate = _numbers(exact, column)
        correction = rate - _plain_rate(column, true, total)
        published = _corrected(_plain_rate(column, shown, shown_total), correction).clip(0, 1)
        if not column.endswith(("_low", "_high")):
            is_below = is_low & (100 * rate < margin) & (margin < 100)
            is_above = is_high & (100 * rate > 100 - margin) & (margin < 100)
            below, above = [f"<{m:.0f}%" for m in margin], [f">{100 - m:.0f}%" for m in margin]
            notes[column] = np.select([is_below, is_above], [below, above], "")
            # Figures draw the bound, so that what nearly everyone has still stands out.
            published = np.where(is_above, 1 - margin / 100, published)
        rows[column] = np.where(is_counted, published, _numbers(rows, column))
    least = np.select([is_at_most, is_at_least], [0, np.maximum(shown_total - few, 0)], shown)
    return least, np.select([is_at_most, is_at_least], [few, shown_total], shown)


def _plain_rate(column: str, events: np.ndarray, n: np.ndarray) -> np.ndarray:
    if column.endswith(("_low", "_high")):
        return wilson(events, n)[column.endswith("_high")]
    return shares(events, n)


def _corrected(rate: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """Add back what censoring or repeated visits changed, without the digits that would count them."""
    return np.where(np.abs(correction) < 1e-9, rate, np.round(rate + correction, 3))


def _without_helpers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[:, [not str(name).startswith("_") for name in rows]]


def _numbers(rows: pd.DataFrame, column: str) -> np.ndarray:
    return rows[column].to_numpy(float, na_value=np.nan)
