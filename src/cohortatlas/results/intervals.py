"""95% intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Z_95 = 1.959963984540054
RATE_COLUMNS = ("rate", "rate_low", "rate_high")


def wilson(events: ArrayLike, n: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a proportion; NaN where n is 0."""
    events, n = np.asarray(events, float), np.asarray(n, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = (events + Z_95**2 / 2) / (n + Z_95**2)
        half = Z_95 * np.sqrt(events * (n - events) / n + Z_95**2 / 4) / (n + Z_95**2)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)


def with_rates(rows: pd.DataFrame, events: str = "events") -> pd.DataFrame:
    """Add the RATE_COLUMNS, of the column `n`."""
    low, high = wilson(rows[events], rows["n"])
    return rows.assign(rate=rows[events] / rows["n"], rate_low=low, rate_high=high)


def bootstrap(
    statistic: Callable[[np.ndarray], float], n: int, rng: np.random.Generator, draws: int = 200
) -> tuple[float, float]:
    """The percentile interval of a statistic of resampled row positions."""
    values = [statistic(rng.integers(n, size=n)) for _ in range(draws)]
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)


def proportion(events: np.ndarray, people: np.ndarray) -> tuple[float, float, float]:
    """The share of rows with the event, and Wilson's interval on the effective number of rows.

    That number is smaller where a person's visits are alike (Kish's design effect).
    """
    if not len(events):
        return np.nan, np.nan, np.nan
    share = events.mean()
    if 0 < share < 1:
        residuals = events - share
        design_effect = np.square(np.bincount(people, residuals)).sum() / np.square(residuals).sum()
        n = len(events) / max(design_effect, 1)
    else:
        n = len(np.unique(people))
    low, high = wilson(share * n, n)
    return share, float(low), float(high)


def interval_text(value: float, low: float, high: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f} (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
