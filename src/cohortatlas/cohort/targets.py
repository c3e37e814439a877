"""The outcomes that an analysis names, as they are found in a cohort."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.follow_up import refuse_selective_blanks
from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.values import as_numbers, holds_numbers, is_flag
from cohortatlas.errors import InputError
from cohortatlas.settings.expressions import names_in
from cohortatlas.settings.outcomes import Outcome

MAX_CATEGORIES = 12
"""Of an outcome with more categories, only so many of the commonest are compared."""


@dataclass(frozen=True)
class Target:
    """One yes/no, numeric or timed outcome, defined so that any cohort can be asked for it."""

    name: str
    column: str | None = None
    category: str | None = None
    """The value of the column that counts as yes."""
    condition: str | None = None
    """In place of a column."""
    time: str | None = None
    horizon: float | None = None
    unit: str | None = None
    """Of the times, if the config gives it."""

    def columns(self) -> list[str]:
        """Return the columns that it reads."""
        named = names_in(self.condition) if self.condition else [self.column]
        return list(filter(None, [*named, self.time]))

    def values(self, cohort: Cohort) -> np.ndarray:
        """Return 1 or 0 for each row, or else its number; NaN if unknown. No horizon is applied."""
        if self.column is None:
            return evaluate(self.condition or "", cohort)
        if self.category is not None:
            labels = cohort.labels(self.column)
            is_it = [key(label) == key(self.category) for label in labels.categories]
            return np.array([*is_it, np.nan], float)[labels.codes]
        is_yes_no = self.time or is_flag(as_numbers(cohort.column(self.column)))
        return cohort.flag(self.column) if is_yes_no else cohort.numbers(self.column)

    def times(self, cohort: Cohort) -> np.ndarray | None:
        """Return each row's time to the event or to the end of follow-up, if it has times."""
        if self.time is None:
            return None
        time = cohort.numbers(self.time, "max")
        if (time < 0).any():
            raise InputError(
                f"Column '{self.time}' holds negative follow-up times. Mend them, or leave those "
                f'rows out with `where: "{self.time} >= 0"`.',
                public=True,
            )
        refuse_selective_blanks(self.values(cohort), time, self.time)
        return time


def find_targets(outcomes: Mapping[str, Outcome], cohort: Cohort) -> list[Target]:
    """Return a target for each outcome or, for a column of categories, for each category."""
    return [target for pair in outcomes.items() for target in _targets(*pair, cohort)]


def timed_target(name: str, outcome: Outcome, spec: CohortSpec) -> Target:
    """Return the outcome with its own time and horizon, if the cohort derives it from dates."""
    time, horizon = outcome.time, outcome.horizon
    derived = find(outcome.event, spec.outcomes)
    if derived and (time is None or find(time, [f"{derived}_days"])):
        time, horizon = f"{derived}_days", horizon or spec.outcomes[derived].within_days
    if horizon and not time:
        raise InputError(f"Outcome '{name}' has a horizon, which needs a `time`.", public=True)
    return Target(name, outcome.event, time=time, horizon=horizon, unit=outcome.unit)


def _targets(name: str, outcome: Outcome, cohort: Cohort) -> Iterator[Target]:
    target, column = timed_target(name, outcome, cohort.spec), cohort.column(outcome.event)
    if not can_be_feature(column) or find(outcome.event, cohort.identifiers):
        raise InputError(
            f"Column '{outcome.event}' holds dates, free text or identifiers, which cannot be an "
            "outcome. Define a flag from it or, if it holds categories, declare that under its "
            "table's `types`.",
            public=True,
        )
    if target.time or holds_numbers(column):
        yield target
        return
    counts = cohort.labels(outcome.event).value_counts().sort_values(ascending=False, kind="stable")
    # Of two categories, the rarer says it all.
    for category in counts.index[len(counts) == 2 : MAX_CATEGORIES]:
        yield Target(name, outcome.event, category)
