"""Outcomes at a horizon. People censored before it are made up for by weighting those who stay."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.study import PARTS
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.censoring import Exits, censoring_weights
from cohortatlas.methods.comorbidity_risk.coding import People, as_sets
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.stats.intervals import wilson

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
    """An event's weight, relative to the one that the person would have had without it."""
    time: np.ndarray
    """Up to the horizon; 0 for all if the outcome has no times."""

    @property
    def event(self) -> np.ndarray:
        return self.status == EVENT

    @property
    def known(self) -> np.ndarray:
        return self.weight > 0

    def take(self, rows: np.ndarray) -> "FollowUp":
        return FollowUp(*(column[rows] for column in vars(self).values()))


def completed(outcome: Outcome, cohort: Cohort) -> Outcome:
    """An outcome that the cohort derives from dates brings its own time and horizon."""
    name = find(outcome.event, cohort.spec.outcomes)
    if name and (outcome.time is None or find(outcome.time, [f"{name}_days"])):
        horizon = outcome.horizon or cohort.spec.outcomes[name].within_days
        return Outcome(event=name, time=f"{name}_days", horizon=horizon)
    return outcome


def follow_up(
    cohort: Cohort,
    outcome: Outcome,
    diseases: list[str],
    rows: np.ndarray,
    people: People,
    split: np.ndarray,
) -> FollowUp:
    """Of these rows of the cohort, to which `people` and `split` belong."""
    flags = [cohort.flag(name)[rows] for name in outcome.event_columns(diseases)]
    causes = as_sets(flags) if outcome.by_disease else np.where(flags[0] == 1, EVERY_DISEASE, 0)
    time = cohort.numbers(outcome.time, "max")[rows] if outcome.time else np.zeros(len(rows))
    if (time < 0).any():
        raise InputError(
            f"Column '{outcome.time}' holds negative follow-up times. Mend them, or leave those "
            f'rows out with `where: "{outcome.time} >= 0"`.'
        )
    status = np.where(causes != 0, EVENT, EVENT_FREE).astype(np.int8)
    status[np.any([np.isnan(column) for column in (*flags, time)], axis=0)] = NOT_KNOWN
    if outcome.horizon:
        status[(status == EVENT) & (time > outcome.horizon)] = EVENT_FREE
        status[(status == EVENT_FREE) & (time < outcome.horizon)] = CENSORED
        time = np.minimum(time, outcome.horizon)
    weights = _weights(status, time, people, split)
    return FollowUp(status, np.where(status == EVENT, causes, 0), *weights, time)


def _weights(
    status: np.ndarray, time: np.ndarray, people: People, split: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    weight, event_weight = (status <= EVENT).astype(float), np.ones(len(status))
    if np.any(status == CENSORED):
        block, seen = people.stratum * len(PARTS) + split, np.flatnonzero(status != NOT_KNOWN)
        exits = Exits(time, status == CENSORED, block).take(seen)
        training = np.flatnonzero(split[seen] == PARTS.index("train"))
        own, horizon = censoring_weights(exits, people.diseases[seen], training)
        weight[seen] *= own
        event_weight[seen] = own / horizon
        # Where nobody was seen to reach the horizon, the events alone would suggest a risk of 1.
        unreached = np.setdiff1d(block[status == CENSORED], block[status == EVENT_FREE])
        weight[np.isin(block, unreached)] = 0
    return weight, event_weight


def risk_with_interval(
    n: np.ndarray, events: np.ndarray, weighted_events: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The proportion and its Wilson interval, with their odds corrected for censoring."""
    correction = np.where(events > 0, weighted_events / np.maximum(events, 1), 1)
    shares = (events / n, *wilson(events, n))
    return tuple(correction * share / (correction * share + 1 - share) for share in shares)
