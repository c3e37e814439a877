"""The risk of an event over time in each group, coarse enough to be published.

A published curve has a point only where its step holds enough events, so no step is one person's.
"""

import re

import numpy as np
import pandas as pd

from cohortatlas.describe.effects import STEADY_PEOPLE, Observed
from cohortatlas.describe.rates import PEOPLE_COLUMNS, people_behind
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.survival import CENSORED, COMPETING, EVENT, cumulative_incidence

RISK = ("risk", "risk_low", "risk_high")
MAX_INTERVALS = 12
FINE_POINTS = 500
_ROUND = np.outer(10.0 ** np.arange(-4, 10), [1, 2, 5]).ravel().tolist()
_STEPS: dict[str, list[float]] = {
    "days": [1, 2, 3, 7, 15, 30, 60, 90, 182.5, 365, 730, 1825, 3650],
    "months": [0.5, 1, 2, 3, 6, 12, 24, 60, 120],
    "hours": [1, 2, 3, 6, 12, 24, 48, 168],
}


def unit_of(column: str) -> str:
    """Return the unit that a column of times has in its name, such as `months`; else nothing."""
    found = re.findall(r"(?<![a-z])(hour|day|week|month|year)s?(?![a-z])", column.lower())
    return f"{found[-1]}s" if found else ""


def time_grid(outcome: Observed, horizon: float | None, unit: str) -> np.ndarray:
    """Return round times from 0 to the horizon or, without one, to where follow-up thins out."""
    time = np.asarray(outcome.time)[outcome.known]
    reach = float(np.quantile(time, 0.9)) if len(time) else 0.0
    is_reached = bool(horizon and (time >= horizon).any())
    end = (horizon if is_reached else reach) or 1.0
    steps = [step for step in _STEPS.get(unit, []) if 2 * step <= end] + _ROUND
    step = next((step for step in steps if end / step <= MAX_INTERVALS), end)
    grid = (step * np.arange(end // step + 1)).round(6)
    return np.r_[grid[grid < end - step / 2], end] if is_reached else grid


def risk_rows(outcome: Observed, people: np.ndarray, times: np.ndarray) -> pd.DataFrame:
    """Return one group's events, competing deaths and risk by each time. Outcomes must be known."""
    time, status = np.asarray(outcome.time), outcome.status
    rows = pd.DataFrame({"time": times, "n": len(time)})
    happened = [(status == EVENT) & (time <= end) for end in times]
    died = [(status == COMPETING) & (time <= end) for end in times]
    rows["events"] = [mask.sum() for mask in happened]
    rows["competing_deaths"] = [mask.sum() for mask in died]
    rows[list(RISK)] = cumulative_incidence(time, status, times, people)
    rows[list(PEOPLE_COLUMNS)] = [people_behind(mask, people) for mask in happened]
    return rows.assign(_people_dead=[people_in(mask, people) for mask in died])


def curve_rows(outcome: Observed, people: np.ndarray, grid: np.ndarray) -> pd.DataFrame:
    """Return `risk_rows` at those times of the grid that end a step of enough people's events."""
    time, status = np.asarray(outcome.time), outcome.status

    def between(start: float, end: float) -> int:
        return people_in((status == EVENT) & (time > start) & (time <= end), people)

    # While few are left at risk, a single event is a visible step.
    is_followed = [people_in(time >= end, people) >= STEADY_PEOPLE for end in grid[1:]]
    reached = grid[1:] if not (status == CENSORED).any() else grid[1:][is_followed]
    ends = [-1.0]
    for end in reached:
        if between(ends[-1], end) >= STEADY_PEOPLE:
            ends.append(end)
    if len(reached):
        ends[max(len(ends) - 1, 1) :] = [reached[-1]]
    if len(ends) == 1:
        return pd.DataFrame()
    steps = list(map(between, ends[:-1], ends[1:]))
    return risk_rows(outcome, people, np.array(ends[1:])).assign(_people_step=steps)


def at_risk_rows(outcome: Observed, people: np.ndarray, grid: np.ndarray) -> pd.DataFrame:
    """Return how many of a group are still followed, and free of the event, at each time."""
    masks = [np.asarray(outcome.time) >= start for start in grid]
    counts = {"at_risk": [m.sum() for m in masks], "_people": [people_in(m, people) for m in masks]}
    return pd.DataFrame({"time": grid, **counts})


def fine_curve(outcome: Observed, people: np.ndarray, end: float) -> pd.DataFrame:
    """Return a group's risk at the time of each event, or at FINE_POINTS of them. It is private."""
    time, status = np.asarray(outcome.time), outcome.status
    end = min(end, time.max(initial=0))
    times = np.unique(np.r_[time[(status == EVENT) & (time <= end)], end])
    # Each point's interval costs a pass over the rows.
    count = min(len(times), FINE_POINTS if len(time) < 20_000 else FINE_POINTS // 10)
    times = times[np.linspace(len(times) - 1, 0, count).round().astype(int)[::-1]]
    risks = cumulative_incidence(time, status, times, people)
    return pd.DataFrame(np.column_stack([times, risks]), columns=["time", *RISK])
