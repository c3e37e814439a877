"""Disclosure control. Every table of the report passes through here, and figures are drawn from
what comes out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.results.findings import Count, Findings, Table

SMALLEST_COUNT = 11


def is_small(counts: np.ndarray | float) -> np.ndarray:
    return np.asarray((counts > 0) & (counts < SMALLEST_COUNT))


def count_text(count: int) -> str:
    """A count of patients, for use in a sentence."""
    return f"fewer than {SMALLEST_COUNT}" if is_small(count) else f"{count:,}"


def safe_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Quantiles, but NaN where so few patients lie beyond one that it is in effect an extreme."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.full(len(shares), np.nan)
    beyond = np.minimum(shares, np.subtract(1, shares)) * len(known)
    return np.where(beyond >= SMALLEST_COUNT / 2, np.quantile(known, shares), np.nan)


def disclose(findings: Findings) -> Findings:
    return replace(findings, tables=list(map(disclose_table, findings.tables)), private={})


def disclose_table(table: Table) -> Table:
    """Blank small counts, whatever would give them away, and whatever derives from them."""
    if not table.counts:
        return table
    rows = table.rows.reset_index(drop=True)
    withheld: dict[str, np.ndarray] = {}
    # Denominators come first: a count is withheld wherever its denominator is.
    for count in sorted(table.counts, key=lambda count: count.of is not None):
        inherited = withheld.get(count.of or "", np.zeros(len(rows), bool))
        cells = _cells_to_withhold(rows, count, inherited)
        withheld[count.column] = cells & rows[count.column].notna().to_numpy()

    kept = np.ones(len(rows), bool)
    for count in table.counts:
        cells = withheld[count.column]
        rows[count.column] = rows[count.column].astype("Int64")
        for column in (count.column, *count.derived):
            rows[column] = rows[column].mask(cells)
        kept &= ~(cells & count.drop_row)
    if not all(count.drop_row for count in table.counts):
        rows["withheld"] = np.any(list(withheld.values()), axis=0)
    return replace(table, rows=rows[kept].reset_index(drop=True))


def _cells_to_withhold(rows: pd.DataFrame, count: Count, inherited: np.ndarray) -> np.ndarray:
    counted = rows[count.column].to_numpy(float, na_value=0)
    sides = [counted]
    if count.of:
        sides.append(rows[count.of].to_numpy(float, na_value=0) - counted)
    cells = np.stack(sides)
    withheld = inherited | is_small(cells).any(axis=0)
    totals = [members for keys in count.adds_up_within for members in _row_sets(rows, keys)]
    changed = True
    while changed:
        changed = False
        for members in totals:
            hidden, shown = members[withheld[members]], members[~withheld[members]]
            exposed = len(hidden) == 1 or is_small(cells[:, hidden].sum(axis=1)).any()
            if exposed and len(shown):
                # The smallest cell costs readers least, but a zero would hide nothing.
                withheld[min(shown, key=lambda row: counted[row] or np.inf)] = changed = True
    return withheld


def _row_sets(rows: pd.DataFrame, keys: tuple[str, ...]) -> list[np.ndarray]:
    if not keys:
        return [np.arange(len(rows))]
    return list(rows.groupby(list(keys), dropna=False, observed=True).indices.values())
