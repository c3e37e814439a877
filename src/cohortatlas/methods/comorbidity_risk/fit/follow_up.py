"""Outcomes at a horizon, with inverse probability of censoring weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.study import PARTS
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.coding import People, as_sets
from cohortatlas.methods.comorbidity_risk.settings import Outcome

STATUSES = ("event-free", "event", "censored early", "not known")
EVENT_FREE, EVENT, CENSORED, NOT_KNOWN = range(len(STATUSES))
EVERY_DISEASE = -1
MAX_WEIGHT = 100
# A disease's hazard ratio is shrunk as if this many more people were censored as expected.
PRIOR_CENSORED = 20
ROUNDS, SWEEPS = 3, 10


@dataclass(frozen=True)
class FollowUp:
    """One outcome at its horizon: each array has an entry for each person."""

    status: np.ndarray
    causes: np.ndarray
    """The set of diseases under which a person's event counts; empty without an event."""
    weight: np.ndarray
    """The inverse probability of remaining uncensored for as long; 0 if the outcome is unknown."""
    event_weight: np.ndarray
    """An event's weight, relative to the one that the person would have had without it."""
    time: np.ndarray
    """Up to the horizon; 0 for all if the outcome has no times."""

    @property
    def event(self) -> np.ndarray:
        """Return who had the event by the horizon."""
        return self.status == EVENT

    @property
    def known(self) -> np.ndarray:
        """Return whose outcome is known, and so can be analysed."""
        return self.weight > 0

    def take(self, rows: np.ndarray) -> "FollowUp":
        """Return these rows."""
        return FollowUp(*(column[rows] for column in vars(self).values()))


def with_follow_up(outcome: Outcome, cohort: Cohort) -> Outcome:
    """Return the outcome with its own time and horizon, if the cohort derives it from dates."""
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
    """Return the outcome of these rows of the cohort, to which `people` and `split` belong."""
    flags = [cohort.flag(name)[rows] for name in outcome.event_columns(diseases)]
    causes = as_sets(flags) if outcome.by_disease else np.where(flags[0] == 1, EVERY_DISEASE, 0)
    time = cohort.numbers(outcome.time, "max")[rows] if outcome.time else np.zeros(len(rows))
    if (time < 0).any():
        raise InputError(
            f"Column '{outcome.time}' holds negative follow-up times. Mend them, or leave those "
            f'rows out with `where: "{outcome.time} >= 0"`.',
            public="An outcome's column of follow-up times holds negative values.",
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
        censoring = Censoring(time, status == CENSORED, block).take(seen)
        training = np.flatnonzero(split[seen] == PARTS.index("train"))
        own, horizon = censoring_weights(censoring, people.diseases[seen], training)
        weight[seen] *= own
        event_weight[seen] = own / horizon
        # Where nobody was seen to reach the horizon, the events alone would suggest a risk of 1.
        unreached = np.setdiff1d(block[status == CENSORED], block[status == EVENT_FREE])
        weight[np.isin(block, unreached)] = 0
    return weight, event_weight


@dataclass(frozen=True)
class Censoring:
    """When each person's follow-up ended, and whether it was censored."""

    time: np.ndarray
    """The time of the event, of censoring or the horizon, whichever is first."""
    censored: np.ndarray
    block: np.ndarray
    """Each block of people has its own baseline hazard of censoring."""

    def take(self, rows: np.ndarray) -> "Censoring":
        """Return these rows."""
        return Censoring(self.time[rows], self.censored[rows], self.block[rows])

    def hazards(self, relative_hazard: np.ndarray) -> np.ndarray:
        """Return (2, n_people) cumulative hazards of censoring: at their own time and the horizon.

        With the same relative hazard for all, these are Kaplan and Meier's. At a tie, an event
        comes first.
        """
        hazards = np.empty((2, len(relative_hazard)))
        for rows in pd.Series(self.block).groupby(self.block).indices.values():
            time, censored = self.time[rows], self.censored[rows]
            times, leaving = np.unique(time[censored], return_counts=True)
            passed = np.searchsorted(times, time) + censored
            n, total_hazard = (
                np.bincount(passed, weights)[:0:-1].cumsum()[::-1]
                for weights in (None, relative_hazard[rows])
            )
            steps = -np.log1p(-leaving / np.maximum(n, leaving + 0.5)) * n / total_hazard
            curve = np.r_[0, steps.cumsum()]
            hazards[0, rows], hazards[1, rows] = curve[passed], curve[-1]
        return hazards * relative_hazard


def censoring_weights(
    censoring: Censoring, diseases: np.ndarray, training: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse probabilities of being uncensored at their own time and the horizon."""
    relative_hazard = np.ones(len(diseases))
    for bit, factor in enumerate(_hazard_ratios(censoring.take(training), diseases[training])):
        relative_hazard[diseases & 1 << bit != 0] *= factor
    own, horizon = np.exp(np.minimum(censoring.hazards(relative_hazard), np.log(MAX_WEIGHT)))
    return own, horizon


def _hazard_ratios(censoring: Censoring, diseases: np.ndarray) -> np.ndarray:
    """Return each disease's Cox hazard ratio for censoring, by iterative proportional fitting."""
    pattern, sets = pd.factorize(diseases)
    holders = [
        np.flatnonzero(sets >> bit & 1) for bit in range(int(sets.max(initial=0)).bit_length())
    ]
    left = np.bincount(pattern, censoring.censored, len(sets))
    relative_hazard, factors = np.ones(len(sets)), np.ones(len(holders))
    for _ in range(ROUNDS if left.any() else 0):
        exposure = (
            np.bincount(pattern, censoring.hazards(relative_hazard[pattern])[0], len(sets))
            / relative_hazard
        )
        for _ in range(SWEEPS):
            exposure *= left.sum() / (exposure @ relative_hazard)
            for disease, among in enumerate(holders):
                relative_hazard[among] /= factors[disease]
                expected = exposure[among] @ relative_hazard[among]
                factors[disease] = (left[among].sum() + PRIOR_CENSORED) / (
                    expected + PRIOR_CENSORED
                )
                relative_hazard[among] *= factors[disease]
    return factors
