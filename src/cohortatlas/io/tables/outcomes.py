"""Outcomes that happen after the index date, with each patient's time at risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.io.tables.events import Events
from cohortatlas.io.tables.patients import Patients


def days_followed(patients: Patients, spec: CohortSpec) -> np.ndarray:
    """Return whole days from the index date to the end of follow-up; NaN if that is unknown."""
    ends = [_days_to(end, patients, spec) for end in spec.follow_up_end]
    return np.fmin.reduce(ends) if ends else np.full(len(patients.table), np.inf)


def outcome_columns(patients: Patients, events: Sequence[Events], spec: CohortSpec) -> pd.DataFrame:
    """Return each outcome's yes/no column and its column of days."""
    columns = {}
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
        is_unknown = ~(days >= 0) | np.isinf(days)
        columns[name] = pd.arrays.BooleanArray(happened, is_unknown)
        columns[f"{name}_days"] = np.where(is_unknown, np.nan, days)
    return pd.DataFrame(columns, index=patients.table.index)


def _days_to(column_or_date: str, patients: Patients, spec: CohortSpec) -> np.ndarray:
    return np.floor(patients.days(column_or_date)) - np.floor(patients.days(spec.index_date or ""))
