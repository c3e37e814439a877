"""Outcomes that happen after the index date, with each patient's time at risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import DEATH_RECORDED
from cohortatlas.errors import InputError
from cohortatlas.io.cells.times import LAST_DAY
from cohortatlas.io.losses import TOLERATED
from cohortatlas.io.notes import Notes
from cohortatlas.io.tables.events import Events
from cohortatlas.io.tables.patient_rows import Patients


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


def undated_deaths(patients: Patients, spec: CohortSpec, notes: Notes, is_new: bool) -> np.ndarray:
    """Return who is left out because OMOP or MEDS records their death without its date.

    Leaving them out lowers mortality, so the loss is judged as a share of the deaths.
    """
    nobody = np.zeros(len(patients.table), bool)
    tables = [patients.spec, *patients.spec.join] if patients.spec else []
    if not any(own.view and {"death_date", DEATH_RECORDED} <= own.types.keys() for own in tables):
        return nobody
    is_dead = patients.table[DEATH_RECORDED].to_numpy() == 1
    if not (is_undated := is_dead & np.isnan(patients.days("death_date"))).any():
        return nobody
    sources = [name for flag in spec.flags.values() for name in flag.sources()]
    if not (spec.death or matching(["death_date"], sources)):
        notes.cautions.append(
            f"Some deaths have no date, so `{DEATH_RECORDED}` says who died, and `death_date` does not."
        )
        return nobody
    share = is_undated.sum() / is_dead.sum()
    if share > (TOLERATED if spec.accept_loss is None else spec.accept_loss):
        accept = f"give the cohort `accept_loss: {np.ceil(100 * share) / 100:g}`"
        raise InputError(
            f"{is_undated.sum():,} of {is_dead.sum():,} deaths have no date, so those patients "
            "cannot be followed. Fill in the dates. To leave the patients out, which understates "
            f"mortality, {'remove them from the files' if is_new else accept}.",
            public="Too many deaths have no date.",
        )
    return is_undated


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
