"""A patient's profile at each time of measurement, from which trajectories are drawn."""

import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule, measurement_index
from cohortatlas.cohort.values import as_numbers


def measurement_times(cohort: Cohort) -> pd.MultiIndex:
    """Each measurement row's patient and time; without a time column, its place in the file."""
    index = cohort.measurements.index
    if any(table.time for table in cohort.spec.measurements):
        return index
    places = cohort.measurements.groupby(level="row").cumcount() + 1
    return measurement_index(cohort.measured_rows, places.to_numpy())


def daily_profiles(cohort: Cohort, rules: dict[str, Rule]) -> pd.DataFrame:
    """Complete profiles by patient `row` and `time`. A `first` value holds on every day."""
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
