"""From a patient's measurements to the scaled profile that a network takes, overall or by day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule, measurement_index
from cohortatlas.cohort.values import as_numbers
from cohortatlas.methods.answers import is_far_outside

EXCLUSION_REASONS = ("no value of", "outlying")
"""Each is followed by a feature's name."""


@dataclass(frozen=True)
class Scaling:
    """The features, with their rules, fences and training ranges.

    Arrays have an entry for each feature; all but `logged` are in units after the logarithm.
    """

    rules: dict[str, Rule]
    logged: np.ndarray
    fences: np.ndarray
    """(2, n_features): the lowest and the highest value allowed."""
    low: np.ndarray
    span: np.ndarray

    @property
    def features(self) -> list[str]:
        """The features' names."""
        return list(self.rules)

    def points(self, values: np.ndarray) -> np.ndarray:
        """Scale (n, n_features) values in the files' units, so that the training range is 0 to 1."""
        return (log_where(values, self.logged) - self.low) / self.span

    def exclusions(self, values: np.ndarray) -> pd.Series:
        """Return the first reason to leave out each patient; missing if there is none."""
        logs = log_where(values, self.logged)
        applies = np.hstack([np.isnan(logs), (logs < self.fences[0]) | (logs > self.fences[1])])
        texts = [f"{reason} {name}" for reason in EXCLUSION_REASONS for name in self.rules]
        first = np.where(applies.any(axis=1), applies.argmax(axis=1), -1)
        return pd.Series(pd.array([*texts, None], "str")[first])

    def is_far_outside(self, values: np.ndarray) -> np.ndarray:
        """Return whether each patient has a value far outside the training range."""
        return np.asarray(is_far_outside(self.points(values), 0, 1).any(axis=1))


def worst_status(cohort: Cohort, rules: dict[str, Rule]) -> np.ndarray:
    """Return (n_patients, n_features), each feature reduced to one value by its own rule."""
    return np.column_stack([cohort.numbers(name, rule) for name, rule in rules.items()])


def signed_log(values: np.ndarray) -> np.ndarray:
    """Return log(1 + |value|), with the value's sign."""
    return np.sign(values) * np.log1p(np.abs(values))


def log_where(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Return the values with the `logged` columns as logarithms."""
    return np.where(logged, signed_log(values), values)


def measurement_times(cohort: Cohort) -> pd.MultiIndex:
    """Return each measurement row's patient and time, or its place in the file if untimed."""
    index = cohort.measurements.index
    if any(table.time for table in cohort.spec.measurements):
        return index
    places = cohort.measurements.groupby(level="row").cumcount() + 1
    return measurement_index(cohort.measured_rows, places.to_numpy())


def daily_profiles(cohort: Cohort, rules: dict[str, Rule]) -> pd.DataFrame:
    """Return complete profiles by patient `row` and `time`. A `first` value holds on every day."""
    columns = {
        name: as_numbers(cohort.column(name))
        if cohort.is_measured(name) and rule != "first"
        else cohort.numbers(name, rule)[cohort.measured_rows]
        for name, rule in rules.items()
    }
    by_day = pd.DataFrame(columns, measurement_times(cohort)).groupby(level=["row", "time"])
    within_day = {
        name: rule if cohort.is_measured(name) else "first" for name, rule in rules.items()
    }
    return by_day.agg(within_day).where(by_day.count() > 0).dropna()
