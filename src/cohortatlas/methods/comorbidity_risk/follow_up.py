"""Outcomes at a horizon. People censored before it are made up for by weighting those who stay."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.coding import as_sets
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.results.intervals import wilson

STATUSES = ("event-free", "event", "censored early", "not known")
EVENT_FREE, EVENT, CENSORED, NOT_KNOWN = range(len(STATUSES))
EVERY_DISEASE = -1


@dataclass(frozen=True)
class FollowUp:
    status: np.ndarray
    causes: np.ndarray
    """The set of diseases under which a person's event counts; empty without an event."""
    weight: np.ndarray
    """The inverse of the chance of staying in view for as long; 0 if the outcome is unknown."""
    event_weight: np.ndarray
    """An event's weight, relative to that of the event-free in its stratum."""

    @property
    def event(self) -> np.ndarray:
        return self.status == EVENT

    @property
    def known(self) -> np.ndarray:
        return self.weight > 0

    def take(self, rows: np.ndarray) -> "FollowUp":
        return FollowUp(*(column[rows] for column in vars(self).values()))


def follow_up(
    cohort: Cohort, outcome: Outcome, diseases: list[str], rows: np.ndarray, blocks: np.ndarray
) -> FollowUp:
    """Of these rows. Censoring is estimated separately in each of their blocks."""
    flags = [cohort.flag(name)[rows] for name in outcome.event_columns(diseases)]
    causes = as_sets(flags) if outcome.by_disease else np.where(flags[0] == 1, EVERY_DISEASE, 0)
    status = np.where(causes != 0, EVENT, EVENT_FREE).astype(np.int8)
    status[np.any([np.isnan(flag) for flag in flags], axis=0)] = NOT_KNOWN
    weight, event_weight = (status != NOT_KNOWN).astype(float), np.ones(len(rows))
    if outcome.time and outcome.horizon:
        time = cohort.numbers(outcome.time, "max")[rows]
        if (time < 0).any():
            raise InputError(
                f"Column '{outcome.time}' holds negative follow-up times. Mend them, or leave those "
                f'rows out with `where: "{outcome.time} >= 0"`.'
            )
        status[np.isnan(time)] = NOT_KNOWN
        status[(status == EVENT) & (time > outcome.horizon)] = EVENT_FREE
        status[(status == EVENT_FREE) & (time < outcome.horizon)] = CENSORED
        for block in pd.Series(blocks).groupby(blocks).indices.values():
            weight[block], event_weight[block] = _weights(status[block], time[block])
    return FollowUp(status, np.where(status == EVENT, causes, 0), weight, event_weight)


def _weights(status: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the Kaplan-Meier curve of censoring. At a tie, the event comes first."""
    exits, leaving = np.unique(time[status == CENSORED], return_counts=True)
    events = np.sort(time[status == EVENT])
    later = len(events) - np.searchsorted(events, exits, "right") + np.sum(status == EVENT_FREE)
    in_view = np.r_[1, np.cumprod(1 - leaving / (later + leaving[::-1].cumsum()[::-1]))]
    if len(exits) and not np.any(status == EVENT_FREE):
        # Nobody was seen to reach the horizon, so the events alone would suggest a risk of 1.
        return np.zeros(len(status)), np.ones(len(status))
    chance = np.where(status == EVENT, in_view[np.searchsorted(exits, time)], in_view[-1])
    return (status <= EVENT) / chance, in_view[-1] / chance


def risk_with_interval(
    n: np.ndarray, events: np.ndarray, weighted_events: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The proportion and its Wilson interval, with their odds corrected for censoring."""
    correction = np.where(events > 0, weighted_events / np.maximum(events, 1), 1)
    shares = (events / n, *wilson(events, n))
    return tuple(correction * share / (correction * share + 1 - share) for share in shares)
