"""Filling in a missing feature from the patient's other features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortatlas.methods.latent_map.network import row_by_row
from cohortatlas.stats.batches import in_batches

MIN_EIGENVALUE = 0.05
BLOCK_CELLS = 4_000_000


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
        counts = missing.sum(axis=1)
        for count in np.setdiff1d(counts, [0, points.shape[1]]):
            size = max(1, BLOCK_CELLS // (count * points.shape[1]))
            for rows in in_batches(np.flatnonzero(counts == count), size):
                columns = np.nonzero(missing[rows])[1].reshape(-1, count)
                pull = row_by_row(np.nan_to_num(points[rows] - self.mean), self.precision)
                among_missing = self.precision[columns[:, :, None], columns[:, None]]
                shift = np.linalg.solve(
                    among_missing, np.take_along_axis(pull, columns, 1)[..., None]
                )
                filled[rows[:, None], columns] = (self.mean[columns] - shift[..., 0]).clip(0, 1)
        return filled
