"""The space in which a fold measures distances: coded, scaled, imputed and rotated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.clustering.cooccurrence import is_sparse_codes
from cohortatlas.clustering.gaps import GapTest, resolution
from cohortatlas.clustering.scaling import Scaling
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding, feature_columns
from cohortatlas.cohort.flags import codes_behind
from cohortatlas.methods.answers import is_far_outside
from cohortatlas.methods.stable_clusters.settings import MapSettings

MAX_COMPONENTS = 100
BLOCK_ROWS = 512


@dataclass(frozen=True)
class Space:
    """From a cohort to the points that a fold maps."""

    coding: Coding
    means: np.ndarray
    scales: np.ndarray
    bounds: np.ndarray
    """The training minimum and maximum of each feature, shape (2, n_features)."""
    axes: np.ndarray
    """Principal axes, shape (n_features, n_components). Up to 100 features, nothing is lost."""
    scaling: Scaling | None = None
    """Under `scale: auto`. It takes the place of `means` and `scales`, and drops some features."""

    @classmethod
    def fit(cls, training: Cohort, settings: MapSettings) -> Self:
        """Learn the coding, scales and axes from a fold's training rows."""
        outcomes = [*settings.outcomes, *filter(None, [settings.truth])]
        columns = feature_columns(training, settings.features, settings.exclude, outcomes)
        codes = (
            [] if settings.features else _commonest_codes(training, outcomes, settings.max_codes)
        )
        coding = Coding.fit(training, columns, codes).with_ranks(training)
        matrix = coding.matrix(training)
        means = np.array([np.nanmean(column) for column in matrix.T])  # without copying the matrix
        bounds = np.stack([np.nanmin(matrix, axis=0), np.nanmax(matrix, axis=0)])
        match settings.scale:
            case "range":
                scales = bounds[1] - bounds[0]
            case "standard":
                scales = np.nanstd(matrix, axis=0)
            case _:
                scales = np.ones_like(means)
        scaling = scaling_of(coding, matrix) if settings.scale == "auto" else None
        unturned = cls(coding, means, scales, bounds, np.empty(0), scaling)
        scaled = unturned._scaled(matrix)
        axes = np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, ::-1][:, :MAX_COMPONENTS]
        # A map needs two axes even where there is one feature.
        return replace(unturned, axes=np.pad(axes, [(0, 0), (0, int(len(axes) == 1))]))

    def points(self, matrix: np.ndarray) -> np.ndarray:
        """Return the principal components of a coded matrix."""
        return self._scaled(matrix) @ self.axes

    def _scaled(self, matrix: np.ndarray) -> np.ndarray:
        """A missing value takes the training mean."""
        if self.scaling:
            scaled = self.scaling.standardised(matrix)
            np.copyto(scaled, 0, where=np.isnan(scaled))  # nan_to_num would seek infinities too
            return scaled
        return np.nan_to_num((matrix - self.means) / self.scales, copy=False)

    def gap_test(self, training: Cohort, held_out: Cohort, rng: np.random.Generator) -> GapTest:
        """Prepare the gap test, in which each value is blurred over its own resolution.

        A change of category moves two one-hot columns, so those are blurred twice as wide. Of two
        categories, one column says it all.
        """
        by_variable = self.coding.features().groupby("variable")
        width, position = by_variable["label"].transform("size"), by_variable.cumcount()
        kept = ((width != 2) | (position == 0)).to_numpy()
        matrix, n = np.r_[self.coding.matrix(training), self.coding.matrix(held_out)], len(training)
        steps = resolution(matrix[:n]) * np.where(width > 2, 2, 1)
        # The test knows codes by their being 0 or 1.
        if is_sparse_codes(matrix[:, kept]):
            matrix, steps = matrix[:, kept], steps[kept]
        elif self.scaling:
            matrix = _blurred(self.scaling, matrix, steps, rng)[:, kept[self.scaling.columns]]
            steps = np.zeros(matrix.shape[1])
        else:
            matrix, steps = (matrix / self.scales)[:, kept], (steps / self.scales)[kept]
        return GapTest.prepare(matrix[:n], matrix[n:], steps, rng)

    def is_far_outside(self, matrix: np.ndarray) -> np.ndarray:
        """Return whether each row has a value far beyond the training range."""
        return np.asarray(is_far_outside(matrix, *self.bounds).any(axis=1))


def scaling_of(coding: Coding, matrix: np.ndarray) -> Scaling:
    """Fit the `auto` scaling to coded training rows."""
    return Scaling.fit(matrix, pd.factorize(coding.features()["variable"])[0])


def _blurred(
    scaling: Scaling, matrix: np.ndarray, steps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the standardised columns, blurred before logs make their steps uneven."""
    blurred = np.empty((len(matrix), len(scaling.columns)), np.float32, "F")
    for first in range(0, len(matrix), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        blur = rng.uniform(-0.5, 0.5, blurred[rows].shape) * steps[scaling.columns]
        blurred[rows] = scaling.standardised(matrix[rows], blur)
    return blurred


def _commonest_codes(training: Cohort, outcomes: list[str], limit: int) -> list[str]:
    counts = training.codes.counts().drop(codes_behind(outcomes, training), errors="ignore")
    return sorted(counts[counts < len(training)].nlargest(limit).index)
