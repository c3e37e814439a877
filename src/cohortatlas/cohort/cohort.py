"""Patients with their columns, codes and measurements."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.follow_up import ended_in_death
from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.values import as_flag, as_labels, as_numbers
from cohortatlas.errors import InputError, did_you_mean

Rule = Literal["first", "last", "mean", "median", "min", "max", "sum"]
_MOST_DAYS = 20_000
"""Nobody is followed for 55 years, but Excel and SAS number today's dates beyond this."""


@dataclass(frozen=True)
class Cohort:
    """Rows are patients or visits, in the order of the patients file."""

    spec: CohortSpec
    """The config's description, with everything that was inferred from the files written in."""
    identity: pd.DataFrame
    """`id` and `person` of each row, as text. They differ only where rows are visits."""
    table: pd.DataFrame
    """The patients file's other columns, and the flags."""
    codes: Codes
    measurements: pd.DataFrame
    """One column for each thing measured, indexed by the patient's `row` and by `time`, sorted.

    Dates become days: since the index date (0 or less), or else since the patient's first.
    """
    never_features: list[str]
    """Columns that describe no patient, such as row numbers, or that the config sets aside."""
    faults: dict[str, str] = field(default_factory=dict)
    """By its name's key, why a column is refused as soon as anything uses it."""
    identifiers: list[str] = field(default_factory=list)
    """Columns whose values name people, in words or digits. Unless the config declares their
    type, they are among `never_features`."""
    death_days: np.ndarray | None = None
    """Days from the index date to a death during follow-up, NaN for the rest; if there are dates."""
    prevalent: dict[str, np.ndarray] = field(default_factory=dict)
    """For each coded outcome, the rows that are left out of it for having had it already."""
    selected_by: list[str] = field(default_factory=list)
    """The conditions by which these rows were chosen for an analysis."""
    doubts: dict[str, np.ndarray] = field(default_factory=dict)
    """For new patients: each reason to doubt what was read, and the rows to which it applies."""
    time_zero: np.ndarray | None = None
    """Where the files have dates: for each row, the days from 1970 to its measurements' time 0."""

    def __len__(self) -> int:
        return len(self.identity)

    @property
    def ids(self) -> pd.Series:
        """Return each row's id."""
        return self.identity["id"]

    @cached_property
    def people(self) -> np.ndarray:
        """Return each row's person, numbered from 0."""
        return pd.factorize(self.identity["person"])[0]

    @property
    def simulated(self) -> bool:
        """Return whether a simulator wrote the data."""
        return self.spec.simulate is not None

    @property
    def age_column(self) -> str | None:
        """Return the name of the column of ages, if there is one."""
        return self.spec.patients.age_column() if self.spec.patients else None

    @property
    def sex_column(self) -> str | None:
        """Return the name of the column of sexes, if there is one."""
        return self.spec.patients.sex if self.spec.patients else None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {key(name): name for name in [*self.measurements, *self.table]}

    def columns(self) -> list[str]:
        """Return the names of the patients' columns, then of the measurements."""
        return list(dict.fromkeys(map(self.spelling, [*self.table, *self.measurements])))

    def has(self, name: str) -> bool:
        """Return whether there is such a column, whatever its letter case."""
        return key(name) in self._spellings

    def spelling(self, name: str) -> str:
        """Return the column's name as the files spell it."""
        if not self.has(name):
            known = self._spellings.values()
            raise InputError(
                f"The cohort has no column '{name}'.{did_you_mean(name, known)}",
                public=f"The cohort has no column '{name}'.",
            )
        return self._spellings[key(name)]

    def is_measured(self, name: str) -> bool:
        """Return whether the column is in the measurements, and not in the patients table."""
        return self.spelling(name) not in self.table

    def column(self, name: str) -> pd.Series:
        """Return the column as stored: a value for each patient, or for each measurement row."""
        if key(name) in self.faults:
            which = "A measurement" if self.is_measured(name) else f"Column '{name}'"
            public = f"{which} has cells that are not numbers. The private data page quotes one."
            raise InputError(self.faults[key(name)], public=public)
        return (self.measurements if self.is_measured(name) else self.table)[self.spelling(name)]

    def numbers(self, name: str, rule: Rule = "mean") -> np.ndarray:
        """Return a float for each patient, NaN if unknown.

        The rule reduces a patient's measurements.
        """
        numbers = as_numbers(self.column(name))
        return self.per_patient(numbers, rule) if self.is_measured(name) else numbers

    def earliest(self, name: str) -> np.ndarray:
        """Return each patient's earliest time or date in a column, on the measurements' clock."""
        column = self.column(name)
        if not pd.api.types.is_datetime64_dtype(column):
            if self.time_zero is not None and (self.numbers(name, "min") > _MOST_DAYS).any():
                raise InputError(
                    f"Column '{name}' holds numbers that are too large to be days on the "
                    f"measurements' clock. If they are dates, give its table `types: {{{name}: date}}` "
                    "and `days_since`, which is 1899-12-30 for Excel.",
                    public=True,
                )
            return self.numbers(name, "min")
        if self.time_zero is None and column.count() and len(self.measurements):
            raise InputError(
                f"Column '{name}' holds dates, but the measurements' times are numbers. Give it in "
                "the units of their `time`, or give their `time` as dates.",
                public=True,
            )
        days = ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        days = self.per_patient(days, "min") if self.is_measured(name) else days
        zero = np.nan if self.time_zero is None else self.time_zero
        since = np.round((days - zero) * 86_400) / 86_400
        # An index date without a time of day takes in the whole of that day.
        is_whole_day = bool(self.spec.index_date) and not self.spec.index_has_time
        return np.where(is_whole_day & (since > 0) & (since < 1), 0, since)

    def flag(self, name: str) -> np.ndarray:
        """Return 1, 0 or NaN for each patient. A measured flag is 1 if it ever was."""
        flag = as_flag(self.column(name))
        return self.per_patient(flag, "max") if self.is_measured(name) else flag

    def labels(self, name: str) -> pd.Categorical:
        """Return a category for each patient; of measurements, the first."""
        column = self.column(name)
        if self.is_measured(name):
            column = column.groupby(level="row").first().reindex(range(len(self)))
        return as_labels(column)

    def competing_deaths(
        self, event: str, time: str | None = None, unit: str | None = None
    ) -> np.ndarray:
        """Return which rows' follow-up for an outcome ended in death, without the event.

        Their `time` is that of the death. Nobody's did if the cohort has no `death`. A death
        that is dated after the end of `time` does not count.
        """
        if not self.spec.death:
            return np.zeros(len(self), bool)
        derived = [f"{name}_days" for name in self.spec.outcomes]
        days = find(time or f"{event}_days", derived)
        if self.death_days is None:
            died = self.flag(self.spec.death) == 1
        elif time and not days:
            without_event = np.where(self.flag(event) == 0, self.death_days, np.nan)
            died = ended_in_death(without_event, self.numbers(time, "max"), time, unit)
        else:
            died = self.death_days <= (self.numbers(days) if days else np.inf)
        return died & (self.flag(event) == 0)

    @property
    def measured_rows(self) -> np.ndarray:
        """Return the patient to whom each measurement row belongs."""
        return self.measurements.index.get_level_values("row").to_numpy(np.int64)

    def per_patient(self, numbers: np.ndarray, rule: Rule) -> np.ndarray:
        """Reduce a number for each measurement row to one for each patient, skipping NaN."""
        known = ~np.isnan(numbers)
        reduced = pd.Series(numbers[known]).groupby(self.measured_rows[known]).agg(rule)
        return reduced.reindex(range(len(self))).to_numpy(np.float64, copy=True)

    def take(self, rows: np.ndarray, columns: Iterable[str] | None = None) -> Self:
        """Return the cohort of these distinct row positions, in their order.

        If `columns` are given, the patients table keeps only those.
        """
        table = self.table if columns is None else self.table.filter(list(columns))
        new_row = np.full(len(self), -1)
        new_row[rows] = np.arange(len(rows))
        owners = new_row[self.measured_rows]
        kept = np.flatnonzero(owners >= 0)
        kept = kept[np.argsort(owners[kept], kind="stable")]
        measurements = self.measurements.iloc[kept]
        times = measurements.index.get_level_values("time")
        taken = replace(
            self,
            identity=self.identity.iloc[rows].reset_index(drop=True),
            table=table.iloc[rows].reset_index(drop=True),
            codes=self.codes.take(rows),
            measurements=measurements.set_axis(measurement_index(owners[kept], times)),
            death_days=None if self.death_days is None else self.death_days[rows],
            time_zero=None if self.time_zero is None else self.time_zero[rows],
            prevalent={name: had_it[rows] for name, had_it in self.prevalent.items()},
            doubts={reason: applies[rows] for reason, applies in self.doubts.items()},
        )
        if "people" in vars(self):  # numbers are far quicker to number again than ids
            vars(taken)["people"] = pd.factorize(self.people[rows])[0]
        return taken


def measurement_index(rows: np.ndarray, times: np.ndarray | pd.Index) -> pd.MultiIndex:
    """Return the index of a table of measurements, by patient's row and time."""
    return pd.MultiIndex.from_arrays([rows, times], names=["row", "time"])
