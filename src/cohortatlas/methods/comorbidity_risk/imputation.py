"""A group's fitted imputer, which fills in missing levels."""

from dataclasses import dataclass

import numba
import numpy as np


@dataclass(frozen=True)
class Imputers:
    """A missing level is `base + slopes @ (levels - means)` over the known levels, rounded."""

    means: np.ndarray
    """(n_imputers, n_measures)"""
    base: np.ndarray
    slopes: np.ndarray
    """(n_imputers, n_measures, n_measures)"""

    def fill(
        self, levels: np.ndarray, rows: np.ndarray, which: np.ndarray, n_levels: np.ndarray
    ) -> np.ndarray:
        """Return the number of the completed combination of levels, for each row and its imputer."""
        return _fill(levels, rows, which, self.means, self.base, self.slopes, n_levels)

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


@numba.njit(cache=True)
def _fill(
    levels: np.ndarray,
    rows: np.ndarray,
    which: np.ndarray,
    means: np.ndarray,
    base: np.ndarray,
    slopes: np.ndarray,
    n_levels: np.ndarray,
) -> np.ndarray:
    m = len(n_levels)
    combinations, centred = np.empty(len(rows), np.int64), np.empty(m)
    for pair in range(len(rows)):
        row, imputer, combination = rows[pair], which[pair], 0
        for k in range(m):
            centred[k] = (levels[row, k] >= 0) * (levels[row, k] - means[imputer, k])
        for j in range(m):
            level = int(levels[row, j])
            if level < 0:
                guess = base[imputer, j]
                for k in range(m):
                    guess += slopes[imputer, j, k] * centred[k]
                level = min(max(int(guess + 0.5), 0), n_levels[j] - 1)
            combination = combination * n_levels[j] + level
        combinations[pair] = combination
    return combinations
