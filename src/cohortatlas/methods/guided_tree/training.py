"""The training patients with their screened features: all that steering ever sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.methods.guided_tree.features import read_features

MIN_PEOPLE = 11
"""The fewest different people from whom a class, or a feature's effect, can be learned."""


@dataclass(frozen=True)
class AxisValues:
    """The screened features' values, laid out to be read at node after node."""

    matrix: np.ndarray
    """Shape (n_axes, n_patients), with NaN for missing values."""

    @cached_property
    def is_flag(self) -> np.ndarray:
        """Whether each feature is 0 or 1 for every patient, as codes are."""
        return ((self.matrix == 0) | (self.matrix == 1)).all(axis=1)

    @cached_property
    def flags(self) -> np.ndarray:
        """Those features, in a byte each. Shape (n_patients, n_flags)."""
        return np.ascontiguousarray(self.matrix[self.is_flag].T, np.uint8)


@dataclass(frozen=True)
class Training:
    """What screening gives, and a tree is grown from."""

    cohort: Cohort
    class_names: list[str]
    classes: np.ndarray
    """Each patient's position in `class_names`."""
    coding: Coding
    """Every feature that a clinician may split on."""
    features: pd.DataFrame
    """Their catalogue, with each one's entropy `gain`, number of `cuts`, and whether it `is_yes_no`."""
    axes: list[str]
    """The screened features, by falling gain."""
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        """A patient's weight in each class. The classes weigh the same, and 1 together."""
        return balancing_weights(np.bincount(self.classes))

    @cached_property
    def matrix(self) -> np.ndarray:
        """Shape (n_axes, n_patients), with NaN for missing values."""
        return np.ascontiguousarray(read_features(self.coding, self.cohort, self.axes).T)

    @cached_property
    def axis_values(self) -> AxisValues:
        """The `matrix`, as projections read it."""
        return AxisValues(self.matrix)

    @cached_property
    def kinds(self) -> dict[str, tuple[bool, int]]:
        """For each feature, whether it `is_yes_no`, and its number of `cuts`."""
        kinds = zip(self.features["is_yes_no"], self.features["cuts"], strict=True)
        return dict(zip(self.features.index, kinds, strict=True))

    def values(self, feature: str) -> np.ndarray:
        """Return a feature's value for each training patient."""
        if feature in self.axes:
            return self.matrix[self.axes.index(feature)]
        return read_features(self.coding, self.cohort, [feature])[:, 0]

    def people(self, rows: np.ndarray) -> np.ndarray | None:
        """Return each row's person, or None if nobody has several rows, so that rows are people."""
        return self.cohort.people[rows] if self.has_visits else None

    @cached_property
    def has_visits(self) -> bool:
        """Whether anyone has several rows."""
        return bool(self.cohort.people.max() + 1 < len(self.cohort))

    def counts(self, rows: np.ndarray) -> list[int]:
        """Count the rows of each class."""
        return np.bincount(self.classes[rows], minlength=len(self.class_names)).tolist()


def balancing_weights(class_sizes: np.ndarray) -> np.ndarray:
    """Return a patient's weight in each class, so that the classes weigh the same."""
    return 1 / (len(class_sizes) * class_sizes)


def class_positions(cohort: Cohort, group: str, class_names: list[str]) -> np.ndarray:
    """Return each patient's position in `class_names`, or -1 for any other class."""
    return pd.Index(class_names).get_indexer(np.asarray(cohort.labels(group), object))
