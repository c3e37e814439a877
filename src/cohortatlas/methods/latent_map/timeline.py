"""A patient's profiles over time, from charts in which each value has its own time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule, measurement_index
from cohortatlas.cohort.values import as_numbers

LEVELS = ["row", "time"]
ROUND_TIMES = np.r_[
    np.array([1, 5, 15, 30, 60, 120, 240, 360, 720]) / 1440,
    [1, 2, 3, 4, 6, 7, 12, 14, 24, 30, 48, 60, 90, 120, 180, 240, 365, 720, 1440, 3600, 86400],
]
"""Lengths that are round in days, hours, minutes or seconds."""
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Timeline:
    """How times are binned, and for how long each feature's last value stands."""

    bin_width: float
    carried_for: np.ndarray
    """For each feature; infinite for one that holds at all times."""

    @classmethod
    def fit(
        cls, training: Cohort, rules: dict[str, Rule], width: float | None, carry: float | None
    ) -> Self:
        """Take whatever is not given from how often training patients' features are measured."""
        usual = np.array([_usual_interval(training, name, rule) for name, rule in rules.items()])
        repeated = usual[np.isfinite(usual)]
        width = width or (
            _rounded(np.quantile(repeated, 0.5, method="lower")) if len(repeated) else 1
        )
        changes = [_changes(training, name, rule) for name, rule in rules.items()]
        return cls(width, np.where(changes, 2 * usual if carry is None else carry, np.inf))

    def bins(self, cohort: Cohort) -> pd.MultiIndex:
        """Return each measurement row's patient and the end of its bin."""
        times = measurement_times(cohort).get_level_values("time").to_numpy(float)
        ends = np.ceil(times / self.bin_width - TOLERANCE) * self.bin_width + 0.0
        return measurement_index(cohort.measured_rows, ends)

    def profiles(self, cohort: Cohort, rules: dict[str, Rule]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return profiles by patient `row` and `time`, and which values were carried forward.

        A bin counts if some feature was measured in it, and half of those that change are known.
        """
        bins = self.bins(cohort)
        values = _by_time(cohort, rules, bins)
        changing = [name for name, rule in rules.items() if _changes(cohort, name, rule)]
        is_new = values.notna()
        times = measurement_times(cohort).get_level_values("time").to_numpy(float)
        for name, limit in zip(rules, self.carried_for, strict=True):
            if name in changing:
                readings = pd.DataFrame(
                    {"value": as_numbers(cohort.column(name)), "at": times}, bins
                )
                last = readings.dropna().groupby(level=LEVELS).last().reindex(values.index)
                last = last.groupby(level="row").ffill()
                age = values.index.get_level_values("time") - last["at"]
                values[name] = values[name].fillna(last["value"].where(age <= limit + TOLERANCE))
        known = values.notna()
        kept = is_new[changing].any(axis=1) & (known[changing].mean(axis=1) >= 0.5)
        return values[kept], (known & ~is_new)[kept]


def measurement_times(cohort: Cohort) -> pd.MultiIndex:
    """Return each measurement row's patient and time, or its place in the file if untimed."""
    index = cohort.measurements.index
    if any(table.time for table in cohort.spec.measurements):
        return index
    places = cohort.measurements.groupby(level="row").cumcount() + 1
    return measurement_index(cohort.measured_rows, places.to_numpy())


def complete_profiles(cohort: Cohort, rules: dict[str, Rule]) -> pd.DataFrame:
    """Return profiles by patient `row` and `time`, at the times that have every feature."""
    return _by_time(cohort, rules, measurement_times(cohort)).dropna()


def _by_time(cohort: Cohort, rules: dict[str, Rule], times: pd.MultiIndex) -> pd.DataFrame:
    """Reduce the values of each time by their rules. A `first` value holds at all times."""
    columns = {
        name: as_numbers(cohort.column(name))
        if _changes(cohort, name, rule)
        else cohort.numbers(name, rule)[cohort.measured_rows]
        for name, rule in rules.items()
    }
    groups = pd.DataFrame(columns, times).groupby(level=LEVELS)
    within = {name: rule if cohort.is_measured(name) else "first" for name, rule in rules.items()}
    return groups.agg(within).where(groups.count() > 0)


def _changes(cohort: Cohort, name: str, rule: Rule) -> bool:
    return cohort.is_measured(name) and rule != "first"


def _usual_interval(cohort: Cohort, name: str, rule: Rule) -> float:
    """Return about the median time between a patient's values; infinite if none are repeated."""
    if not _changes(cohort, name, rule):
        return np.inf
    times = measurement_times(cohort)[cohort.column(name).notna().to_numpy()].to_frame(index=False)
    intervals = times.groupby("row")["time"].diff()
    return _rounded(intervals[intervals > 0].median()) if (intervals > 0).any() else np.inf


def _rounded(length: float) -> float:
    return float(ROUND_TIMES[np.abs(np.log(ROUND_TIMES / length)).argmin()])
