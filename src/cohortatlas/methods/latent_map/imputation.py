"""Filling in a missing feature from the patient's other features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import hadamard

from cohortatlas.methods.latent_map.network import row_by_row
from cohortatlas.stats.batches import in_batches

MIN_EIGENVALUE = 0.05
BLOCK_CELLS = 4_000_000
MAX_DRAWS = 32


@dataclass(frozen=True)
class Imputer:
    """Gives a missing value its conditional mean, in a Gaussian of the training patients."""

    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        """Fit to (n, n_features) points with NaN, taking each correlation where both are known."""
        mean, spread = np.nanmean(points, axis=0), np.nanstd(points, axis=0)
        known, scores = 1.0 * ~np.isnan(points), np.nan_to_num((points - mean) / spread)
        # One more pair in the denominator draws a correlation from few pairs towards 0.
        correlation = (scores.T @ scores / (known.T @ known + 1)).clip(-1, 1)
        # Correlations from different patients can contradict one another, and twins are singular.
        eigenvalues, axes = np.linalg.eigh(correlation)
        inverse = axes / eigenvalues.clip(min=MIN_EIGENVALUE) @ axes.T
        return cls(mean, inverse / np.outer(spread, spread))

    def fill(self, points: np.ndarray) -> np.ndarray:
        """Return scaled points with each NaN filled in, except in rows where nothing is known."""
        missing, filled = np.isnan(points), points.copy()
        for rows, columns, precision in self._by_count(missing):
            pull = row_by_row(np.nan_to_num(points[rows] - self.mean), self.precision)
            shift = np.linalg.solve(precision, np.take_along_axis(pull, columns, 1)[..., None])
            filled[rows[:, None], columns] = (self.mean[columns] - shift[..., 0]).clip(0, 1)
        return filled

    def variance_of(
        self, function: Callable[[np.ndarray], np.ndarray], filled: np.ndarray, missing: np.ndarray
    ) -> np.ndarray:
        """Return how far a function of each row may be from its value at the true features, squared.

        The missing features are drawn from their conditional Gaussian in a fixed, balanced design,
        so that a patient's answer never varies, and a linear function's variance is exact.
        """
        variance = np.zeros(len(filled))
        for rows, columns, precision in self._by_count(missing):
            root = np.linalg.inv(np.linalg.cholesky(precision))
            centre, draws = function(filled[rows]), _signs(columns.shape[1])
            for signs in draws:
                drawn = filled[rows]
                drawn[np.arange(len(rows))[:, None], columns] += (signs[:, None] * root).sum(axis=1)
                variance[rows] += np.square(function(drawn) - centre) / len(draws)
        return variance

    def _by_count(self, missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield rows that lack as many features, which those are, and the precision among them."""
        counts = missing.sum(axis=1)
        for count in np.setdiff1d(counts, [0, missing.shape[1]]):
            size = max(1, BLOCK_CELLS // (count * missing.shape[1]))
            for rows in in_batches(np.flatnonzero(counts == count), size):
                columns = np.nonzero(missing[rows])[1].reshape(-1, count)
                yield rows, columns, self.precision[columns[:, :, None], columns[:, None]]


def _signs(count: int) -> np.ndarray:
    """Return (n_draws, count) of 1 and -1, whose columns are uncorrelated if they are few enough."""
    if count < MAX_DRAWS:
        return hadamard(2 ** int(count).bit_length())[:, 1 : count + 1]
    return np.random.default_rng(0).choice([-1, 1], (MAX_DRAWS, count))
