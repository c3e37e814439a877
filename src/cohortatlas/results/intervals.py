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


def with_rates(rows: pd.DataFrame, events: str = "events", n: str = "n") -> pd.DataFrame:
    """Add the RATE_COLUMNS."""
    low, high = wilson(rows[events], rows[n])
    return rows.assign(rate=rows[events] / rows[n], rate_low=low, rate_high=high)


def bootstrap(
    statistic: Callable[[np.ndarray], float], n: int, rng: np.random.Generator, draws: int = 200
) -> tuple[float, float]:
    """The percentile interval of a statistic of resampled row positions."""
    values = [statistic(rng.integers(n, size=n)) for _ in range(draws)]
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)
