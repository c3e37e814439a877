"""Which cells of a table to withhold, so that its totals give no small count away."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from cohortatlas.describe.findings import Count
from cohortatlas.results.counts import is_small


def cells_to_withhold(rows: pd.DataFrame, count: Count, inherited: np.ndarray) -> np.ndarray:
    """The small cells and the `inherited` ones, and enough others to hide them."""
    counted, total, people = (
        rows[column].to_numpy(float, na_value=0) if column else np.zeros(len(rows))
        for column in (count.column, count.of, count.people)
    )
    sides = np.stack([counted, np.maximum(total - counted, 0), people])
    withheld = inherited | is_small(sides).any(axis=0)
    totals = totals_of(rows, count.adds_up_within)
    changed = True
    while changed:
        changed = False
        # With one family of totals, a cell follows only where it is hidden alone.
        is_solved = withheld & False
        if len(count.adds_up_within) > 1:
            is_solved = follows_from(totals, withheld) & is_small(sides).any(axis=0)
        for members in totals:
            hidden, shown = members[withheld[members]], members[~withheld[members]]
            exposed = len(hidden) == 1 or is_small(sides[:, hidden].sum(axis=1)).any()
            if len(shown) and (exposed or (is_solved[hidden].any() and not changed)):
                # The smallest cell costs readers least, but a zero would hide nothing.
                withheld[min(shown, key=lambda row: counted[row] or np.inf)] = changed = True
    return withheld


def totals_of(rows: pd.DataFrame, families: Iterable[tuple[str, ...]]) -> list[np.ndarray]:
    """The positions of the rows that make up each total."""
    return [
        members
        for keys in families
        for members in rows.groupby(
            list(keys) or np.zeros(len(rows)), dropna=False, observed=True
        ).indices.values()
    ]


def follows_from(totals: list[np.ndarray], withheld: np.ndarray) -> np.ndarray:
    """The withheld cells for which the totals, taken as equations, have only one solution."""
    is_solved, hidden = withheld & False, np.flatnonzero(withheld)
    if len(hidden):
        equations = np.array([np.isin(hidden, members) for members in totals], float)
        is_solved[hidden] = np.abs(null_space(equations)).sum(axis=1) < 1e-9
    return is_solved
