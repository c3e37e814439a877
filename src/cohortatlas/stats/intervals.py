"""95% intervals. `people` numbers each row's person, whose visits are not independent."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

Z_95 = 1.959963984540054
RATE_COLUMNS = ("rate", "rate_low", "rate_high")


def design_effect(events: np.ndarray, people: np.ndarray) -> float:
    """Return Kish's design effect for a share: how many rows are worth one independent row."""
    if events.all() or not events.any():
        return max(len(people), 1) / max(len(np.unique(people)), 1)
    residuals = events - events.mean()
    return max(np.square(np.bincount(people, residuals)).sum() / np.square(residuals).sum(), 1)


def wilson(events: ArrayLike, n: ArrayLike, effect: ArrayLike = 1) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a proportion with this design effect; NaN where n is 0."""
    events, n = np.asarray(events, float) / effect, np.asarray(n, float) / effect
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = (events + Z_95**2 / 2) / (n + Z_95**2)
        half = Z_95 * np.sqrt(events * (n - events) / n + Z_95**2 / 4) / (n + Z_95**2)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)


def proportion(events: np.ndarray, people: np.ndarray) -> tuple[float, float, float]:
    """Return the share of rows with the event, and its interval."""
    if not len(events):
        return np.nan, np.nan, np.nan
    low, high = wilson(events.sum(), len(events), design_effect(events, people))
    return events.mean(), float(low), float(high)


def mean_with_interval(values: np.ndarray, people: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of the rows, and the ends of its interval."""
    if (count := len(np.unique(people))) < 2:
        return values.mean() if count else np.nan, np.nan, np.nan
    mean = values.mean()
    error = np.linalg.norm(np.bincount(people, values - mean)) / len(values)
    half = stdtrit(count - 1, 0.975) * error * np.sqrt(count / (count - 1))
    return mean, mean - half, mean + half


def with_rates(rows: pd.DataFrame, events: str = "events", effects: ArrayLike = 1) -> pd.DataFrame:
    """Add the RATE_COLUMNS, of the column `n`."""
    low, high = wilson(rows[events], rows["n"], effects)
    return rows.assign(rate=rows[events] / rows["n"], rate_low=low, rate_high=high)


def newcombe(auc: float, cases: int, controls: int) -> tuple[float, float]:
    """Return Newcombe's (2006) score interval for an AUC, which like Wilson's always has a width."""
    areas = np.linspace(0, 1, 2001)
    shape = (1 - areas) / (2 - areas) + areas / (1 + areas)
    variance = areas * (1 - areas) * (1 + ((cases + controls) / 2 - 1) * shape) / (cases * controls)
    inside = np.append(areas[np.abs(areas - auc) <= Z_95 * np.sqrt(variance)], auc)
    return float(inside.min()), float(inside.max())


def bootstrap(
    statistic: Callable[[np.ndarray], float],
    people: np.ndarray,
    rng: np.random.Generator,
    draws: int = 200,
) -> tuple[float, float]:
    """Return the percentile interval of a statistic of row positions, by resampling people."""
    person, distinct = pd.factorize(people)
    rows, n = np.arange(len(person)), len(distinct)
    copies = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(draws))
    values = [statistic(rows.repeat(times[person])) for times in copies]
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)
