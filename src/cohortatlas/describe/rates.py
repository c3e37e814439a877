"""Rates of a yes/no variable in groups of rows, with intervals and the people behind them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Count
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.intervals import RATE_COLUMNS, proportion

PEOPLE_COLUMNS = ("_people", "_people_with", "_people_without")


def rate_rows(values: np.ndarray, groups: Iterable[np.ndarray], people: np.ndarray) -> pd.DataFrame:
    """Return `n`, `events`, the rate with its interval and the PEOPLE_COLUMNS, for each group.

    `values` is 1, 0 or NaN for each row, and groups are masks. `n` leaves out unknown values.
    """
    rows = []
    for group in groups:
        known = group & ~np.isnan(values)
        events, behind = values[known] == 1, people[known]
        rows.append(
            (len(events), events.sum(), *proportion(events, behind), *people_behind(events, behind))
        )
    return pd.DataFrame(rows, columns=["n", "events", *RATE_COLUMNS, *PEOPLE_COLUMNS])


def people_behind(events: np.ndarray, people: np.ndarray) -> tuple[int, int, int]:
    """Count the different people in all these rows, in those with the event, and in the others."""
    return people_in(events | True, people), people_in(events, people), people_in(~events, people)


def rate_counts(
    events: str = "events", n: str = "n", rates: tuple[str, ...] = RATE_COLUMNS
) -> tuple[Count, Count]:
    """Declare the counts of a table that has the PEOPLE_COLUMNS, under these column names."""
    return Count(n, "_people"), Count(events, "_people_with", n, "_people_without", rates)
