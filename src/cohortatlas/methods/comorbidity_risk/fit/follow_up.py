"""Each person's outcome at its horizon, with a model of censoring for the tests and the scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.study import PARTS
from cohortatlas.cohort.targets import Target
from cohortatlas.methods.comorbidity_risk.coding import People, as_sets
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.stats import survival
from cohortatlas.stats.batches import in_batches
from cohortatlas.stats.seeds import rng_for

STATUSES = ("event-free", "event", "died first", "censored early", "not known", "had it already")
EVENT_FREE, EVENT, DIED, CENSORED, NOT_KNOWN, PREVALENT = range(len(STATUSES))
EVERY_DISEASE = -1
MAX_WEIGHT = 100
COX_ROWS = 100_000
COX_PRIOR_SD = 0.5
"""Shrinks the log hazard ratios of censoring, so that a rare disease gets no wild weights."""


@dataclass(frozen=True)
class FollowUp:
    """One outcome: each array has an entry for each person."""

    status: np.ndarray
    """At the horizon."""
    causes: np.ndarray
    """The set of diseases under which an event by the horizon counts; empty without one."""
    weight: np.ndarray
    """The inverse probability of remaining uncensored for as long; 0 if the outcome is unknown."""
    time: np.ndarray
    """To the end of follow-up, even beyond the horizon; 0 for all if the outcome has no times."""
    ending: np.ndarray
    """How it ended then, as stats/survival.py numbers it."""
    horizon: float | None = None
    counted_until: np.ndarray | None = None
    """With competing deaths: `time`, but for the dead a draw of when they would have left."""
    leaving: np.ndarray | None = None
    """With censoring: each person's relative hazard of it."""

    @property
    def event(self) -> np.ndarray:
        """Return who had the event by the horizon."""
        return self.status == EVENT

    @property
    def known(self) -> np.ndarray:
        """Return whose outcome at the horizon is known, and so can be scored."""
        return self.weight > 0

    @property
    def time_within(self) -> np.ndarray:
        """Return the time followed up to the horizon."""
        return np.minimum(self.time, self.horizon or np.inf)

    @property
    def share_followed(self) -> np.ndarray:
        """Return the share of the horizon that the censored were followed for, and 1 for others."""
        return np.where(self.status == CENSORED, self.time / (self.horizon or 1), 1)

    def event_of(self, diseases: int) -> np.ndarray:
        """Return who had, by the horizon, an event that counts for a group of these diseases."""
        return self.causes & np.int64(diseases) != 0

    def take(self, rows: np.ndarray | slice) -> "FollowUp":
        """Return these rows."""
        fields = vars(self).values()
        return FollowUp(*(own[rows] if np.ndim(own) else own for own in fields))


def with_follow_up(outcome: Outcome, cohort: Cohort) -> Outcome:
    """Return the outcome with its own time and horizon, if the cohort derives it from dates."""
    name = find(outcome.event, cohort.spec.outcomes)
    if name and (outcome.time is None or find(outcome.time, [f"{name}_days"])):
        horizon = outcome.horizon or cohort.spec.outcomes[name].within_days
        return Outcome(event=name, time=f"{name}_days", horizon=horizon, unit="days")
    return outcome


def follow_up(
    cohort: Cohort,
    outcome: Outcome,
    diseases: list[str],
    rows: np.ndarray,
    people: People,
    split: np.ndarray,
    seed: int,
) -> FollowUp:
    """Return the outcome of these rows of the cohort, to which `people` and `split` belong."""
    is_blank, flags = np.zeros(len(rows), bool), []
    for flag in (cohort.flag(name)[rows] for name in outcome.event_columns(diseases)):
        is_blank |= np.isnan(flag)
        flags.append(flag == 1)
    causes = as_sets(flags) if outcome.by_disease else EVERY_DISEASE * flags[0]
    times = Target(outcome.event, outcome.event, time=outcome.time).times(cohort)
    time = np.zeros(len(rows)) if times is None else times[rows]
    ending = np.where(causes != 0, survival.EVENT, survival.CENSORED).astype(np.int8)
    if outcome.time:
        died = cohort.competing_deaths(outcome.event, outcome.time, outcome.unit)
        ending[died[rows]] = survival.COMPETING
    status = np.array([EVENT_FREE, EVENT, DIED], np.int8)[ending]
    if outcome.horizon:
        status[(status == EVENT_FREE) & (time < outcome.horizon)] = CENSORED
        status[time > outcome.horizon] = EVENT_FREE
    status[is_blank | np.isnan(time)] = NOT_KNOWN
    if name := find(outcome.event, cohort.prevalent):
        status[cohort.prevalent[name][rows]] = PREVALENT
    causes = np.where(status == EVENT, causes, 0).astype(
        np.int64 if outcome.by_disease else np.int8
    )
    weight = (status < CENSORED).astype(np.float32)
    plain = FollowUp(status, causes, weight, time, ending, outcome.horizon)
    return _with_censoring(plain, people, split, seed)


def _with_censoring(plain: FollowUp, people: People, split: np.ndarray, seed: int) -> FollowUp:
    """Add the weights, and the times until which the dead stay in the tests' risk sets."""
    status, time = plain.status, plain.time_within
    has_deaths = np.any(status == DIED)
    if not (has_deaths or np.any(status == CENSORED)):
        return plain
    left = status == (CENSORED if plain.horizon else EVENT_FREE)
    seen = np.flatnonzero(status < NOT_KNOWN)
    training = seen[split[seen] == PARTS.index("train")][:COX_ROWS]
    relative = _relative_hazards(time, left, people, training)
    weight, until = plain.weight, time.copy() if has_deaths else None
    for block, rows in _blocks(seen, people.stratum * len(PARTS) + split):
        times, curve, own = censoring_curve(time[rows], left[rows], relative[rows])
        if plain.horizon:
            weight[rows] *= np.exp(np.minimum(own * relative[rows], np.log(MAX_WEIGHT)))
            # Where nobody was seen to reach the horizon, the events alone would score a risk of 1.
            weight[rows] *= np.any(status[rows] == EVENT_FREE) or not left[rows].any()
        if until is not None:
            dead = status[rows] == DIED
            more = rng_for(seed, f"censoring {block}").exponential(size=dead.sum())
            reached = np.searchsorted(curve[1:], own[dead] + more / relative[rows[dead]])
            until[rows[dead]] = np.r_[times, plain.horizon or np.inf][reached]
    return replace(plain, weight=weight, counted_until=until, leaving=relative.astype(np.float32))


def _blocks(rows: np.ndarray, block: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for number, inside in pd.Series(block[rows]).groupby(block[rows]).indices.items():
        yield int(str(number)), rows[inside]


def censoring_curve(
    time: np.ndarray, left: np.ndarray, relative: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the times of censoring, its baseline cumulative hazard from 0, and each person's.

    With the same relative hazard for all, this is Kaplan and Meier's. At a tie, an event comes
    before censoring, so that weighted events add up to the cumulative incidence.
    """
    times, leaving = np.unique(time[left], return_counts=True)
    passed = np.searchsorted(times, time) + left
    n, total = (np.bincount(passed, own)[:0:-1].cumsum()[::-1] for own in (None, relative))
    steps = -np.log1p(-leaving / np.maximum(n, leaving + 0.5)) * n / total
    curve = np.r_[0, steps.cumsum()]
    return times, curve, curve[passed]


def _relative_hazards(
    time: np.ndarray, left: np.ndarray, people: People, training: np.ndarray
) -> np.ndarray:
    """Return everyone's relative hazard of censoring, from a Cox model of the training rows."""
    relative = np.ones(len(people))
    if not left[training].any():
        return relative
    own = people.take(training)
    numbers = pd.DataFrame(np.column_stack([own.age, own.values]))
    low, middle, high = numbers.quantile([0.01, 0.5, 0.99]).to_numpy()
    width = np.where(high > low, high - low, np.inf)
    singles = 1 << np.arange(int(own.diseases.max()).bit_length())
    sexes = np.unique(own.sex)[1:]

    def design(some: People) -> np.ndarray:
        values = (np.column_stack([some.age, some.values]).clip(low, high) - middle) / width
        flags = holds(some.diseases, singles), some.sex[:, None] == sexes
        return np.hstack([2 * np.nan_to_num(values), *flags])

    fit = survival.cox_effects(
        time[training], left[training], design(own), np.arange(len(training))
    )
    shrunk = np.nan_to_num(fit.coefficients / (1 + (fit.errors / COX_PRIOR_SD) ** 2))
    for rows in in_batches(np.arange(len(people)), 20_000):
        relative[rows] = np.exp(design(people.take(rows)) @ shrunk)
    return relative
