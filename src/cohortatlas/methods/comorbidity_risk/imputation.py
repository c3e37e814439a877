"""A group's fitted imputer, which fills in missing levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Imputers:
    """A missing level is `base + slopes @ (levels - means)` over the known levels, rounded."""

    means: np.ndarray
    """(n_imputers, n_measures)"""
    base: np.ndarray
    slopes: np.ndarray
    """(n_imputers, n_measures, n_measures)"""

    def take(self, number: int) -> "Imputers":
        """Return one of the imputers."""
        return Imputers(self.means[[number]], self.base[[number]], self.slopes[[number]])

    def fill(
        self, levels: np.ndarray, rows: np.ndarray, which: np.ndarray, n_levels: np.ndarray
    ) -> np.ndarray:
        """Return the number of the completed combination of levels, for each row and its imputer."""
        combinations = np.empty(len(rows), np.int64)
        for pairs in pd.Series(which).groupby(which).indices.values():
            own = self.take(int(which[pairs[0]]))
            combinations[pairs] = own.complete(levels[rows[pairs]], n_levels)[0]
        return combinations

    def complete(self, levels: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
        """Return (n_imputers, n_rows) numbers of the combinations, as each imputer completes them."""
        is_known, places = levels >= 0, place_values(n_levels)
        known = np.hstack([levels * is_known, is_known], dtype=float)
        weights = np.concatenate([self.slopes, -self.slopes * self.means[:, None]], axis=2)
        combinations = np.tile(known[:, : len(places)] @ places, (len(self.base), 1))
        for measure in np.flatnonzero(~is_known.all(axis=0)):
            rows = np.flatnonzero(~is_known[:, measure])
            guess = self.base[:, [measure]] + weights[:, measure] @ known[rows].T
            level = np.floor(guess + 0.5).clip(0, n_levels[measure] - 1)
            combinations[:, rows] += level * places[measure]
        return combinations.astype(np.int64)

    def bounds(self, n_levels: np.ndarray) -> "Imputers":
        """Return two imputers whose values enclose those of all these imputers."""
        ends = np.stack([np.zeros(len(n_levels)), n_levels - 1])
        terms = self.slopes * (ends[:, None, None] - self.means[:, None])
        reach = abs(self.base - self.base[-1]) + abs(terms - terms[:, -1:]).max(axis=0).sum(axis=2)
        base = self.base[-1] + np.outer([-1, 1], reach.max(axis=0) + 1e-9)
        return Imputers(self.means[[-1, -1]], base, self.slopes[[-1, -1]])


def place_values(n_levels: np.ndarray) -> np.ndarray:
    """Return each measure's place value in a combination's number, whose digits are levels."""
    return np.prod(n_levels) // np.cumprod(n_levels)


def levels_of(combinations: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """Return (n_combinations, n_measures) levels from the combinations' numbers."""
    return combinations[:, None] // place_values(n_levels) % n_levels
