"""Patients as the method sees them: a stratum, a set of diseases, and a level of each measure."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.values import as_numbers
from cohortatlas.methods.answers import is_far_outside

UNKNOWN = -1


@dataclass(frozen=True)
class People:
    """Coded patients: each array has an entry for each of them."""

    age: np.ndarray
    band: np.ndarray
    """UNKNOWN for those who are too young or have no age."""
    sex: np.ndarray
    diseases: np.ndarray
    """A set as an integer, with a bit for each disease."""
    levels: np.ndarray
    """(n_people, n_measures)"""
    values: np.ndarray
    """(n_people, n_measures), NaN where missing."""

    def __len__(self) -> int:
        return len(self.age)

    def take(self, rows: np.ndarray | slice) -> "People":
        """Return these rows."""
        return People(*(column[rows] for column in vars(self).values()))

    @property
    def stratum(self) -> np.ndarray:
        """Return each person's `stratum_number`."""
        return stratum_number(self.band, self.sex)


def stratum_number(band: np.ndarray, sex: np.ndarray) -> np.ndarray:
    """Return a number for each age band and sex, the unknown sex included."""
    return band.astype(np.int16) * 128 + sex + 1


def positions_in(diseases: int) -> list[int]:
    """Return the positions of a set's diseases, which are its bits."""
    return [position for position in range(int(diseases).bit_length()) if diseases >> position & 1]


def members_by_set(sets: np.ndarray) -> Callable[[int], np.ndarray]:
    """Return a function that finds the rows with all of a group's diseases.

    It remembers each answer, and searches only among the members of a parent group.
    """
    found = {0: np.arange(len(sets))}

    def members(diseases: int) -> np.ndarray:
        group = 0
        for position in positions_in(diseases):
            parent, group = found[group], group | 1 << position
            if group not in found:
                found[group] = parent[sets[parent] & group == group]
        return found[group]

    return members


def as_sets(flags: Iterable[np.ndarray]) -> np.ndarray:
    """Return each patient's set of diseases, from a 1, 0 or NaN for each disease."""
    return np.asarray(sum((flag == 1).astype(np.int64) << bit for bit, flag in enumerate(flags)))


@dataclass(frozen=True)
class PredictorCoding:
    """How a cohort's columns become age bands, sexes, sets of diseases and levels of measures."""

    diseases: list[str]
    measures: dict[str, list[float]]
    sexes: list[str]
    age_bands: list[float]
    index_time: float | str
    window: float
    spans: dict[str, list[float]] = field(default_factory=dict)
    """The training patients' lowest and highest age, and value of each measure."""

    @property
    def n_levels(self) -> np.ndarray:
        """Return the number of levels of each measure."""
        return np.array([len(cuts) + 1 for cuts in self.measures.values()], np.int64)

    @property
    def band_names(self) -> list[str]:
        """Return the age bands' names, such as `25-39` and `85+`."""
        # "25-39" holds everyone who has not yet turned 40.
        whole = all(float(age).is_integer() for age in self.age_bands)
        closed = [f"{low:g}-{high - whole:g}" for low, high in pairwise(self.age_bands)]
        return [*closed, f"{self.age_bands[-1]:g}+"]

    def names_in(self, diseases: int) -> list[str]:
        """Return the names of a set's diseases."""
        return [self.diseases[position] for position in positions_in(diseases)]

    def joined_names(self, sets: Iterable[int]) -> list[str]:
        """Return each set's diseases, joined by +."""
        return ["+".join(self.names_in(diseases)) for diseases in sets]

    def named_groups(self, groups: pd.DataFrame) -> pd.DataFrame:
        """Return the `sex`, `age_band` and `diseases` of numbered groups, in words."""
        bands = self.band_names
        names = {
            "sex": [self.sexes[sex] for sex in groups["sex"]],
            "age_band": [bands[band] for band in groups["band"]],
            "diseases": self.joined_names(groups["diseases"]),
        }
        return pd.DataFrame(names, groups.index, dtype="str")

    def level_name(self, measure: str, level: int) -> str:
        """Return a level's name, such as `100 to below 140`."""
        cuts = self.measures[measure]
        if level == 0:
            return f"below {cuts[0]:g}"
        if level == len(cuts):
            return f"{cuts[-1]:g} or more"
        return f"{cuts[level - 1]:g} to below {cuts[level]:g}"

    def people(self, cohort: Cohort) -> People:
        """Code every row of a cohort."""
        sexes = cohort.labels(str(cohort.sex_column))
        return self.people_from(
            cohort.numbers(str(cohort.age_column), "first"),
            np.array([*map(self.sex_number, sexes.categories), UNKNOWN], np.int8)[sexes.codes],
            as_sets(self.disease(cohort, name) for name in self.diseases),
            (self.measure(cohort, name) for name in self.measures),
        )

    def people_from(
        self, age: np.ndarray, sex: np.ndarray, diseases: np.ndarray, values: Iterable[np.ndarray]
    ) -> People:
        """Code patients from their ages, sex numbers, sets of diseases and each measure's values."""
        levels = np.empty((len(age), len(self.measures)), np.int8)
        numbers = np.empty(levels.shape, np.float32)
        for column, (cuts, value) in enumerate(zip(self.measures.values(), values, strict=True)):
            levels[:, column] = np.where(np.isnan(value), UNKNOWN, np.digitize(value, cuts))
            numbers[:, column] = value
        band = np.where(np.isnan(age), UNKNOWN, np.digitize(age, self.age_bands) - 1)
        return People(age, band.astype(np.int8), sex, diseases, levels, numbers)

    def sex_number(self, sex: str) -> int:
        """Return a sex's position in `sexes`, or UNKNOWN."""
        keys = list(map(key, self.sexes))
        return keys.index(key(sex)) if key(sex) in keys else UNKNOWN

    def disease(self, cohort: Cohort, name: str) -> np.ndarray:
        """Return 1, 0 or NaN. Among measurements, 1 if it was ever recorded up to the index time."""
        return self._at_index(cohort, name).flag(name)

    def measure(self, cohort: Cohort, name: str) -> np.ndarray:
        """Return the patients table's value, or the latest in the window up to the index time."""
        if not cohort.is_measured(name):
            return self._at_index(cohort, name).numbers(name)
        before = self._time_before_index(cohort)
        in_window = (before >= 0) & (before <= self.window)
        values = np.where(in_window, as_numbers(cohort.column(name)), np.nan)
        return cohort.per_patient(values, "last")

    def is_far_outside(self, cohort: Cohort) -> np.ndarray:
        """Return whether each patient's age or any measure is far outside the training range."""
        is_far = np.zeros(len(cohort), bool)
        for name, (low, high) in self.spans.items():
            is_far |= is_far_outside(self.measure(cohort, name), low, high)
        return is_far

    def _at_index(self, cohort: Cohort, name: str) -> Cohort:
        """Return the cohort without later measurements, and with this column's flags rederived."""
        sources = list(filter(cohort.has, with_sources([name], cohort.spec)))
        if not any(map(cohort.is_measured, sources)):
            return cohort
        earlier = cohort.measurements[self._time_before_index(cohort) >= 0]
        past, flags = replace(cohort, measurements=earlier), cohort.spec.flags
        for flag in filter(None, (find(source, flags) for source in reversed(sources))):
            if where := flags[flag].where:
                past = replace(past, table=past.table.assign(**{flag: evaluate(where, past)}))
        return past

    def _time_before_index(self, cohort: Cohort) -> np.ndarray:
        times = cohort.measurements.index.get_level_values("time").to_numpy(float)
        if isinstance(self.index_time, str):
            return cohort.numbers(self.index_time, "first")[cohort.measured_rows] - times
        return self.index_time - times
