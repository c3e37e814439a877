"""Filling in missing levels, for all of a group's folds at once and from sums alone."""

from dataclasses import dataclass

import numba
import numpy as np

from cohortatlas.methods.comorbidity_risk.settings import Imputer

# A measure is regressed on the others if its collinearity, 100 R², is at least this.
MIN_COLLINEARITY: dict[Imputer, float] = {
    "multivariate": -np.inf,
    "hybrid90": 90,
    "hybrid70": 70,
    "univariate": np.inf,
}
SMALLEST_EIGENVALUE = 0.01


@dataclass(frozen=True)
class Imputers:
    """A gap is `base + slopes @ (levels - means)` over the known levels, rounded to a level."""

    means: np.ndarray
    """(n_imputers, n_measures)"""
    base: np.ndarray
    slopes: np.ndarray
    """(n_imputers, n_measures, n_measures)"""

    def fill(
        self, levels: np.ndarray, rows: np.ndarray, which: np.ndarray, n_levels: np.ndarray
    ) -> np.ndarray:
        """For each row and imputer in turn, the number of the completed combination of levels."""
        return _fill(levels, rows, which, self.means, self.base, self.slopes, n_levels)

    def bounds(self, n_levels: np.ndarray) -> "Imputers":
        """Two imputers, between whose guesses those of all these lie."""
        ends = np.stack([np.zeros(len(n_levels)), n_levels - 1])
        terms = self.slopes * (ends[:, None, None] - self.means[:, None])
        reach = abs(self.base - self.base[-1]) + abs(terms - terms[:, -1:]).max(axis=0).sum(axis=2)
        base = self.base[-1] + np.outer([-1, 1], reach.max(axis=0) + 1e-9)
        return Imputers(self.means[[-1, -1]], base, self.slopes[[-1, -1]])


def place_values(n_levels: np.ndarray) -> np.ndarray:
    """Levels are the digits of a combination's number, the last measure's being the lowest."""
    return np.prod(n_levels) // np.cumprod(n_levels)


def levels_of(combinations: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    return combinations[:, None] // place_values(n_levels) % n_levels


def fit_imputers(
    levels: np.ndarray, fold: np.ndarray, n_levels: np.ndarray, kind: Imputer
) -> Imputers:
    """An imputer without each fold in turn, and a last one from everyone."""
    joint = _joint_counts(levels, fold, fold.max() + 1, n_levels.max(initial=1))
    pairs, sums, products, histograms = (part.sum(axis=0) - part for part in joint)
    seen = np.maximum(pairs, 1)
    means = sums / seen
    covariance = products / seen - means * means.transpose(0, 2, 1)
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2).clip(0))
    spread = np.where(spread > 1e-6, spread, np.inf)

    # Correlations of few people are shrunk, and pairwise ones need not be positive definite.
    correlation = covariance / spread[:, :, None] / spread[:, None, :]
    identity = np.eye(len(n_levels))
    correlation = np.where(identity, 1, correlation.clip(-1, 1) * pairs / (pairs + 2))
    lift = SMALLEST_EIGENVALUE - np.linalg.eigvalsh(correlation).min(axis=1, initial=1)
    precision = np.linalg.inv(correlation + lift.clip(0)[:, None, None] * identity)
    own = np.diagonal(precision, axis1=1, axis2=2)

    regressed = 100 * (1 - 1 / own) >= MIN_COLLINEARITY[kind]
    scale = np.where(regressed & np.isfinite(spread), spread, 0)
    slopes = (identity - precision / own[:, :, None]) * scale[:, :, None] / spread[:, None, :]
    means = np.diagonal(means, axis1=1, axis2=2).copy()
    return Imputers(means, np.where(regressed, means, histograms.argmax(axis=2)), slopes)


@numba.njit(cache=True)
def _joint_counts(
    levels: np.ndarray, fold: np.ndarray, n_folds: int, width: int
) -> tuple[np.ndarray, ...]:
    """Each fold's sums over those who have both of two measures; a last fold is left empty."""
    m = levels.shape[1]
    shape = (n_folds + 1, m, m)
    pairs, sums, products = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    histograms = np.zeros((n_folds + 1, m, width))
    for person in range(len(levels)):
        f = fold[person]
        for j in range(m):
            level = levels[person, j]
            if level >= 0:
                histograms[f, j, level] += 1
                for k in range(m):
                    both = levels[person, k] >= 0
                    pairs[f, j, k] += both
                    sums[f, j, k] += both * level
                    products[f, j, k] += both * level * levels[person, k]
    return pairs, sums, products, histograms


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
