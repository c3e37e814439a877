"""Outcomes that happen after the index date, with each patient's time at risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import key
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.io.cells.times import LAST_DAY
from cohortatlas.io.tables.events import Events
from cohortatlas.io.tables.patients import Patients


def days_followed(patients: Patients, spec: CohortSpec) -> np.ndarray:
    """Return whole days from the index date to the end of follow-up; NaN if that is unknown."""
    others = [end for end in spec.follow_up_end if key(str(end)) != key(spec.death or "")]
    ends = [
        np.where(patients.days(end) == LAST_DAY, np.inf, _days_to(end, patients, spec))
        for end in others
    ]
    ends = ends or [np.full(len(patients.table), np.inf)]
    return np.fmin.reduce([*ends, _days_to(spec.death, patients, spec)] if spec.death else ends)


def days_to_death(patients: Patients, spec: CohortSpec) -> np.ndarray | None:
    """Return whole days from the index date to a death during follow-up, and NaN for the rest."""
    if not (spec.death and spec.index_date):
        return None
    days = _days_to(spec.death, patients, spec)
    return np.where(days <= days_followed(patients, spec), days, np.nan)


def prevalent_cases(events: Sequence[Events], spec: CohortSpec) -> dict[str, np.ndarray]:
    """Return, for each coded outcome, who is left out of it for having had it already."""
    return {
        name: np.any([table.prevalent[name] for table in events], axis=0)
        for name, outcome in spec.outcomes.items()
        if outcome.codes and not outcome.recurrences
    }


def outcome_columns(patients: Patients, events: Sequence[Events], spec: CohortSpec) -> pd.DataFrame:
    """Return each outcome's yes/no column and its column of days."""
    columns, prevalent = {}, prevalent_cases(events, spec)
    for name, outcome in spec.outcomes.items():
        if outcome.date:
            to_event = np.nan_to_num(_days_to(outcome.date, patients, spec), nan=np.inf)
        else:
            # Follow-up ends with a day, so an event at any hour of that day falls within it.
            index = patients.days(spec.index_date or "")
            first = np.min([table.first_later[name] for table in events], axis=0)
            to_event = np.floor(first + index + 1e-7) - np.floor(index)
        followed, limit = days_followed(patients, spec), outcome.within_days or np.inf
        happened = np.isfinite(to_event) & (to_event <= np.fmin(followed, limit))
        days = np.where(happened, to_event, np.minimum(followed, limit))
        # Someone whose event came before the index date was never at risk of it.
        is_unknown = ~(days >= 0) | np.isinf(days) | prevalent.get(name, False)
        columns[name] = pd.arrays.BooleanArray(happened, is_unknown)
        columns[f"{name}_days"] = np.where(is_unknown, np.nan, days)
    return pd.DataFrame(columns, index=patients.table.index)


def _days_to(column_or_date: str, patients: Patients, spec: CohortSpec) -> np.ndarray:
    return np.floor(patients.days(column_or_date)) - np.floor(patients.days(spec.index_date or ""))
