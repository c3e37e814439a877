"""The training patients with their screened features: all that steering ever sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.methods.guided_tree.features import read_features


@dataclass(frozen=True)
class Training:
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
        """Shape (n_axes, n_patients), with NaN for gaps."""
        return np.ascontiguousarray(read_features(self.coding, self.cohort, self.axes).T)

    def values(self, feature: str) -> np.ndarray:
        if feature in self.axes:
            return self.matrix[self.axes.index(feature)]
        return read_features(self.coding, self.cohort, [feature])[:, 0]

    def counts(self, rows: np.ndarray) -> list[int]:
        return np.bincount(self.classes[rows], minlength=len(self.class_names)).tolist()


def balancing_weights(class_sizes: np.ndarray) -> np.ndarray:
    return 1 / (len(class_sizes) * class_sizes)


def class_positions(cohort: Cohort, group: str, class_names: list[str]) -> np.ndarray:
    """-1 for a patient of any other class."""
    return pd.Index(class_names).get_indexer(np.asarray(cohort.labels(group), object))
