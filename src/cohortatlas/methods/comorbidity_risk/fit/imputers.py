"""Fitting imputers of missing levels, for all of a group's folds at once and from sums alone."""

import numba
import numpy as np

from cohortatlas.methods.comorbidity_risk.imputation import Imputers
from cohortatlas.methods.comorbidity_risk.settings import Imputer

# A measure is regressed on the others if its collinearity, 100 R², is at least this.
MIN_COLLINEARITY: dict[Imputer, float] = {
    "multivariate": -np.inf,
    "hybrid90": 90,
    "hybrid70": 70,
    "univariate": np.inf,
}
SMALLEST_EIGENVALUE = 0.01


def fit_imputers(
    levels: np.ndarray, fold: np.ndarray, n_levels: np.ndarray, kind: Imputer
) -> Imputers:
    """Fit an imputer without each fold in turn, and a last one to everyone."""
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
    """Sum, in each fold, over those who have both of two measures. A last fold is left empty."""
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
