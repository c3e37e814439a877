"""The people of a study who can be analysed, coded once for every later step."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.study import PARTS, Part, Study, person_lottery
from cohortatlas.errors import InputError
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, Coding, People
from cohortatlas.methods.comorbidity_risk.follow_up import FollowUp, follow_up
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings

MAX_SEXES = 8
MIN_EVENTS = 10


@dataclass(frozen=True)
class Sample:
    """One row for each person, in a random order: any run of rows is a fold or a subsample."""

    coding: Coding
    people: People
    outcomes: dict[str, FollowUp]
    split: np.ndarray
    study_rows: np.ndarray
    left_out: dict[str, int]

    def rows(self, outcome: str, *parts: Part) -> np.ndarray:
        """Those in these parts whose outcome is known."""
        in_parts = np.isin(self.split, [PARTS.index(part) for part in parts])
        return np.flatnonzero(in_parts & self.outcomes[outcome].known)


def draw_sample(study: Study, settings: GroupSettings) -> Sample:
    cohort = study.cohort
    _refuse_leaks(study, settings)
    coding = Coding(
        settings.diseases,
        settings.measures,
        _sexes(study),
        settings.age_bands,
        settings.index_time,
        settings.window,
    )
    everyone = coding.people(cohort)
    of_age = np.flatnonzero(everyone.band != UNKNOWN)
    # The tests take rows to be independent, so a person counts once, by their first row.
    _, first = np.unique(person_lottery(cohort, study.seed, "folds")[of_age], return_index=True)
    rows = of_age[first]
    people, split = everyone.take(rows), study.split[rows]
    blocks = people.stratum * len(PARTS) + split
    outcomes = {
        name: follow_up(cohort, outcome, settings.diseases, rows, blocks)
        for name, outcome in settings.outcomes.items()
    }
    left_out = {
        f"younger than {settings.age_bands[0]:g}": int(np.sum(everyone.age < coding.age_bands[0])),
        "age unknown": int(np.isnan(everyone.age).sum()),
        "a person's later rows": len(of_age) - len(rows),
    }
    sample = Sample(coding, people, outcomes, split, rows, left_out)
    for name in outcomes:
        _require_events(sample, name)
    return sample


def _sexes(study: Study) -> list[str]:
    column = str(study.cohort.sex_column)
    seen = study.cohort.labels(column)[study.rows("train")].remove_unused_categories().categories
    sexes = sorted({key(sex): sex for sex in seen}.values())
    if len(sexes) > MAX_SEXES:
        raise InputError(
            f"Column '{column}' has more than {MAX_SEXES} values, so it cannot be the sex. "
            "Check `sex` in the cohort's `patients`."
        )
    return sexes


def _refuse_leaks(study: Study, settings: GroupSettings) -> None:
    for name in [*settings.diseases, *settings.measures]:
        if leaks := matching(settings.outcome_columns(), with_sources([name], study.cohort)):
            raise InputError(
                f"Flag '{name}' is derived from '{leaks[0]}', which is part of an outcome, so it "
                "cannot predict one. Remove it from `diseases` and `measures`."
            )


def _require_events(sample: Sample, outcome: str) -> None:
    event = sample.outcomes[outcome].event[sample.rows(outcome, "train")]
    if min(event.sum(), (~event).sum()) < MIN_EVENTS:
        raise InputError(
            f"Outcome '{outcome}' needs at least {MIN_EVENTS} training patients with the event and "
            f"{MIN_EVENTS} without it, aged {sample.coding.age_bands[0]:g} or more. Check its "
            "`event`, that its `horizon` lies within follow-up and in the unit of its `time`, and "
            "`age_bands`; or use more patients."
        )
