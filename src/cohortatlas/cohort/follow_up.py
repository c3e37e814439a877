"""Checking a user's own follow-up times against the dates of death, the events, and training's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads scipy.stats only when it is used, and not to plan a run

from cohortatlas.errors import InputError

DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
SLACK_DAYS = 2
"""Calendar months and years differ from the average ones by about this much."""
MIN_COINCIDING = 0.25
MAX_BLANK, BLANK_P = 0.03, 0.001
OTHER_UNIT, ENOUGH_EVENTS = 3, 10
"""The nearest units, weeks and months, differ by a factor of 4."""


@dataclass(frozen=True)
class FollowUp:
    """How long patients were followed for an outcome, and how often it came."""

    length: float
    """The 90th percentile of their times."""
    rate: float
    """Events for each unit of time at risk, up to that length."""

    @classmethod
    def of(cls, event: np.ndarray, time: np.ndarray) -> Self | None:
        """Describe the rows with both an event and a time; None if nobody was followed."""
        if not (length := _length(event, time)):
            return None
        n_events, at_risk = _exposure(event, time, length)
        return cls(length, n_events / at_risk)

    def is_in_another_unit(self, event: np.ndarray, time: np.ndarray) -> bool:
        """Return whether times are far longer and events far slower than these, or the reverse.

        A longer study changes only the first, and a healthier population only the second.
        """
        ratio = _length(event, time) / self.length
        n_events, at_risk = _exposure(event, time, self.length)
        expected = self.rate * at_risk
        if ratio > OTHER_UNIT:
            return expected > max(OTHER_UNIT * n_events, ENOUGH_EVENTS)
        return ratio < 1 / OTHER_UNIT and n_events > max(OTHER_UNIT * expected, ENOUGH_EVENTS)


def _length(event: np.ndarray, time: np.ndarray) -> float:
    known = time[~np.isnan(event + time)]
    return float(np.quantile(known, 0.9)) if len(known) else 0.0


def _exposure(event: np.ndarray, time: np.ndarray, until: float) -> tuple[float, float]:
    """Return the number of events, and the time at risk, up to a time."""
    at_risk = np.minimum(time[~np.isnan(event + time)], until)
    return float(np.sum((event == 1) & (time <= until))), float(at_risk.sum())


def ended_in_death(
    death_days: np.ndarray, time: np.ndarray, column: str, unit: str | None = None
) -> np.ndarray:
    """Return whose death came by the end of their time, allowing for the times' rounding.

    Unless it is given, as in `days`, the times' unit is the only one in which many of them end on
    the day of death, or else the one in their column's name.
    """
    is_dead = ~np.isnan(death_days + time)
    if not is_dead.any():
        return is_dead
    known = time[~np.isnan(time)]
    step = next((10.0**-d for d in range(4) if np.allclose(known, known.round(d), 1e-7, 0)), 0)

    def overrun(days: float) -> np.ndarray:
        return (death_days - time * days) / (step * days + SLACK_DAYS)

    if unit:
        return overrun(DAYS_IN[unit.removesuffix("s")]) < 1
    units = [d for d in DAYS_IN.values() if np.mean(abs(overrun(d)[is_dead]) < 1) > MIN_COINCIDING]
    if len(units) != 1:
        units = [days for word, days in DAYS_IN.items() if word in column.lower()]
    if len(units) != 1:
        raise InputError(
            f"The unit of column '{column}' is unclear, so its times cannot be compared with the "
            "dates of death. Give the outcome a `unit`, such as `unit: months`, or put the unit in "
            "the column's name, as in `followup_years`.",
            public=True,
        )
    return overrun(units[0]) < 1


def refuse_selective_blanks(event: np.ndarray, time: np.ndarray, column: str) -> None:
    """Refuse times that are often blank, and more often with the event or without it."""
    sides = [np.isnan(time[event == value]) for value in (0, 1)]
    if not any(side.sum() > MAX_BLANK * sum(map(len, sides)) for side in sides):
        return
    if scipy.stats.fisher_exact([[side.sum(), (~side).sum()] for side in sides]).pvalue < BLANK_P:
        raise InputError(
            f"Column '{column}' is often blank, and not equally for those with and without the "
            "event, so leaving them out would bias every risk. Give everyone a time: to the event, "
            "or else to the end of their follow-up. To leave them out all the same, add "
            f'`where: "{column} >= 0"`.',
            public=True,
        )
