"""The people of a study who can be analysed, coded once for every later step."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.study import PARTS, Part, Study, person_lottery
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.follow_up import (
    CENSORED,
    DIED,
    EVENT,
    EVENT_FREE,
    NOT_KNOWN,
    STATUSES,
    FollowUp,
    follow_up,
    with_follow_up,
)
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings, Outcome
from cohortatlas.stats.counting import people_in

MAX_SEXES = 8
MIN_EVENTS = 10
MIN_UNREACHED = 11
LATER_ROWS = "a person's later rows"


@dataclass(frozen=True)
class Sample:
    """One row for each person, in a random order: any run of rows is a fold or a subsample."""

    coding: PredictorCoding
    people: People
    outcomes: dict[str, FollowUp]
    split: np.ndarray
    study_rows: np.ndarray
    definitions: dict[str, Outcome]
    left_out: dict[str, tuple[int, int]]
    """For each reason, the numbers of rows and of different people."""
    same_event: list[list[str]]
    """The outcomes, gathered where they differ only in their horizons. The last is followed longest."""

    def followed(self, outcome: str, *parts: Part) -> np.ndarray:
        """Return the rows in these parts that were followed for the outcome, however briefly."""
        return np.flatnonzero(self.in_parts(*parts) & (self.outcomes[outcome].status < NOT_KNOWN))

    def rows(self, outcome: str, *parts: Part) -> np.ndarray:
        """Return the rows in these parts whose outcome at the horizon is known."""
        return np.flatnonzero(self.in_parts(*parts) & self.outcomes[outcome].known)

    @cached_property
    def unreached(self) -> dict[str, np.ndarray]:
        """By outcome, who was censored with a disease, sex or age band that nobody took to the horizon.

        No one like them shows what happens after they left.
        """
        return {outcome: self._unreached(outcome) for outcome in self.outcomes}

    def _unreached(self, outcome: str) -> np.ndarray:
        status, people = self.outcomes[outcome].status, self.people
        left, reached = status == CENSORED, status == EVENT_FREE
        found = np.zeros(len(status), bool)
        if not left.any():
            return found
        bits = range(len(self.coding.diseases))
        # Of those who reached the horizon, only the distinct values matter.
        sets, sets_reached = people.diseases[left], pd.unique(people.diseases[reached])
        traits = chain(
            ((own[left], pd.unique(own[reached])) for own in (people.sex, people.band)),
            ((sets >> bit & 1, sets_reached >> bit & 1) for bit in bits),
        )
        for trait, seen in traits:
            counts = pd.Series(trait).value_counts()
            if len(lost := np.setdiff1d(counts.index[counts >= MIN_UNREACHED], seen)):
                found[left] |= np.isin(trait, lost)
        return found

    def in_parts(self, *parts: Part) -> np.ndarray:
        """Return whether each row is in one of these parts."""
        return np.any([self.split == PARTS.index(part) for part in parts], axis=0)


def draw_sample(study: Study, settings: GroupSettings) -> Sample:
    """Code each person's earliest row of age, and work out their outcomes at the horizon."""
    cohort = study.cohort
    definitions = {name: with_follow_up(given, cohort) for name, given in settings.outcomes.items()}
    _refuse_outcome_predictors(cohort, settings)
    coding = PredictorCoding(
        settings.diseases,
        settings.measures,
        _sexes(study),
        settings.age_bands,
        settings.index_time,
        settings.window,
    )
    everyone = coding.people(cohort)
    of_age = _earliest_first(cohort, settings, np.flatnonzero(everyone.band != UNKNOWN))
    # The tests take rows to be independent, so a person counts once. A later visit would not do:
    # the last is often last because the outcome followed it.
    _, first = np.unique(person_lottery(cohort, study.seed, "folds")[of_age], return_index=True)
    rows = of_age[first]
    people, split = everyone.take(rows), study.split[rows]
    is_later = everyone.band != UNKNOWN
    is_later[rows] = False
    reasons = {
        f"younger than {settings.age_bands[0]:g}": everyone.age < coding.age_bands[0],
        "age unknown": np.isnan(everyone.age),
        LATER_ROWS: is_later,
    }
    left_out = {
        why: (int(mask.sum()), people_in(mask, cohort.people))
        for why, mask in reasons.items()
        if mask.any()
    }
    del everyone
    outcomes = {
        name: follow_up(cohort, outcome, settings.diseases, rows, people, split, study.seed)
        for name, outcome in definitions.items()
    }
    coding = replace(coding, spans=_spans(coding, cohort, rows[split == PARTS.index("train")]))
    same_event = _same_event(definitions, cohort)
    sample = Sample(coding, people, outcomes, split, rows, definitions, left_out, same_event)
    for name in outcomes:
        _require_events(sample, name)
    return sample


def _earliest_first(cohort: Cohort, settings: GroupSettings, rows: np.ndarray) -> np.ndarray:
    """Order visits by index date, then by age, then by index time, and last as in the file."""
    if np.bincount(cohort.people).max() == 1:
        return rows
    clocks = (cohort.spec.index_date, cohort.age_column, settings.index_time)
    names = [
        c for c in clocks if isinstance(c, str) and cohort.has(c) and not cohort.is_measured(c)
    ]
    times = pd.DataFrame({name: cohort.column(name).array[rows] for name in names})
    return rows[times.sort_values(list(times), kind="stable").index]


def _same_event(definitions: dict[str, Outcome], cohort: Cohort) -> list[list[str]]:
    events: dict[object, list[tuple[float, str]]] = {}
    for name, outcome in definitions.items():
        event: object = (key(outcome.event), key(outcome.time or ""))
        followed = np.inf
        if outcome.time == f"{outcome.event}_days" and outcome.event in cohort.spec.outcomes:
            derived = cohort.spec.outcomes[outcome.event]
            event = derived.model_dump_json(exclude={"within_days"})
            followed = derived.within_days or np.inf
        events.setdefault(event if outcome.horizon else name, []).append((followed, name))
    return [[name for _, name in sorted(own)] for own in events.values()]


def _sexes(study: Study) -> list[str]:
    column = str(study.cohort.sex_column)
    seen = study.cohort.labels(column)[study.rows("train")].remove_unused_categories().categories
    sexes = sorted({key(sex): sex for sex in seen}.values())
    if len(sexes) > MAX_SEXES:
        raise InputError(
            f"Column '{column}' has more than {MAX_SEXES} values, so it cannot be the sex. "
            "Check `sex` in the cohort's `patients`.",
            public=True,
        )
    return sexes


def _spans(coding: PredictorCoding, cohort: Cohort, rows: np.ndarray) -> dict[str, list[float]]:
    spans = {}
    for name in [str(cohort.age_column), *coding.measures]:
        if not np.isnan(values := coding.measure(cohort, name)[rows]).all():
            spans[name] = [float(np.nanmin(values)), float(np.nanmax(values))]
    return spans


def _refuse_outcome_predictors(cohort: Cohort, settings: GroupSettings) -> None:
    spec = cohort.spec
    future = [*settings.outcome_columns(), *spec.outcome_columns(), *map(str, spec.follow_up_end)]
    future += [outcome.date for outcome in spec.outcomes.values() if outcome.date]
    future += [spec.death] if spec.death else []
    # An event may be defined by its own disease, or by age and sex, which are known at the start.
    events = [outcome.event for outcome in settings.outcomes.values() if not outcome.by_disease]
    behind = with_sources(events, cohort.spec)
    future += set(behind) - set(matching([str(cohort.age_column), str(cohort.sex_column)], behind))
    for name in [*settings.diseases, *settings.measures]:
        if leaks := matching(future, with_sources([name], cohort.spec)):
            subject = "is" if leaks[0] == name else f"is derived from '{leaks[0]}', which is"
            raise InputError(
                f"'{name}' {subject} part of an outcome, so it cannot predict one. Remove it from "
                "`diseases` and `measures`.",
                public="One of its diseases or measures is part of an outcome.",
            )


def _require_events(sample: Sample, outcome: str) -> None:
    status = sample.outcomes[outcome].status[sample.in_parts("train")]
    counts = np.bincount(status, minlength=len(STATUSES))
    # Deaths do not show that follow-up reaches the horizon, unless nobody left before it.
    without = counts[EVENT_FREE] + (0 if counts[CENSORED] else counts[DIED])
    if min(counts[EVENT], without) < MIN_EVENTS:
        raise InputError(
            f"Outcome '{outcome}' needs at least {MIN_EVENTS} training patients with the event and "
            f"{MIN_EVENTS} without it, aged {sample.coding.age_bands[0]:g} or more. Check its "
            "`event`, that its `horizon` lies within follow-up and in the unit of its `time`, and "
            "`age_bands`; or use more patients.",
            public=True,
        )
