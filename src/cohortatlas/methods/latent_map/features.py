"""From a patient's measurements to the scaled profile that a network takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, Rule
from cohortatlas.cohort.landmark import known_by
from cohortatlas.methods.answers import is_far_outside
from cohortatlas.methods.latent_map.imputation import Imputer

EXCLUSION_REASONS = ("no value of", "outlying")
"""Each is followed by a feature's name."""
NO_VALUES = "no value of any feature"


@dataclass(frozen=True)
class Scaling:
    """The features, with their rules, fences and training ranges.

    Arrays have an entry for each feature; `fences`, `low`, `span` and `ends` follow the logarithm.
    """

    rules: dict[str, Rule]
    logged: np.ndarray
    fences: np.ndarray
    """(2, n_features): the lowest and the highest value allowed."""
    low: np.ndarray
    span: np.ndarray
    log_units: np.ndarray | None = None
    """A logged value is first divided by its unit, which is otherwise 1."""
    overshoot: float | None = None
    """How far beyond 0 to 1 a scaled value can lie; without it, any distance."""
    imputer: Imputer | None = None
    """Without it, a patient who lacks a feature has no position."""
    as_of: float | None = None
    """The last time whose measurements are read."""
    ends: np.ndarray | None = None
    """(2, n_features): the whole training range, where a limit may have cut `low` and `span` short."""

    @property
    def features(self) -> list[str]:
        """The features' names."""
        return list(self.rules)

    def values(self, cohort: Cohort) -> np.ndarray:
        """Return (n_patients, n_features): the worst status known by `as_of`, NaN if missing."""
        return worst_status(known_by(cohort, self.as_of), self.rules)

    def points(self, values: np.ndarray) -> np.ndarray:
        """Scale (n, n_features) values in the files' units, and fill in those that are missing."""
        points = self._scaled(values)
        if self.overshoot is not None:
            inside = points.clip(0, 1)
            excess = points - inside
            # Unlike clipping, this keeps the order of the most extreme patients.
            points = inside + excess / (1 + np.abs(excess) / self.overshoot)
        return self.imputer.fill(points) if self.imputer else points

    def exclusions(self, values: np.ndarray) -> pd.Series:
        """Return the first reason to leave out each patient; missing if there is none."""
        logs = log_where(values, self.logged, self.log_units)
        missing, fills = np.isnan(logs), self.imputer is not None
        outlying = (logs < self.fences[0]) | (logs > self.fences[1])
        applies = np.column_stack([missing & (not fills), outlying, missing.all(axis=1)])
        texts = [f"{reason} {name}" for reason in EXCLUSION_REASONS for name in self.rules]
        first = np.where(applies.any(axis=1), applies.argmax(axis=1), -1)
        return pd.Series(pd.array([*texts, NO_VALUES, None], "str")[first])

    def is_far_outside(self, values: np.ndarray) -> np.ndarray:
        """Return whether each patient has a value far outside the training range."""
        low, high = (0, 1) if self.ends is None else (self.ends - self.low) / self.span
        return np.asarray(is_far_outside(self._scaled(values), low, high).any(axis=1))

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return (log_where(values, self.logged, self.log_units) - self.low) / self.span


def worst_status(cohort: Cohort, rules: dict[str, Rule]) -> np.ndarray:
    """Return (n_patients, n_features), each feature reduced to one value by its own rule."""
    return np.column_stack([cohort.numbers(name, rule) for name, rule in rules.items()])


def signed_log(values: np.ndarray) -> np.ndarray:
    """Return log(1 + |value|), with the value's sign."""
    return np.sign(values) * np.log1p(np.abs(values))


def log_where(values: np.ndarray, logged: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """Return the values with the `logged` columns as logarithms, in multiples of their units."""
    return np.where(logged, signed_log(values if units is None else values / units), values)
