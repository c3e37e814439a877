"""Fitting imputers of missing levels, for all of a group's folds at once and from sums alone."""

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
    joint = _joint_counts(levels, fold, n_levels.max(initial=1))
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


def _joint_counts(levels: np.ndarray, fold: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """Sum, in each fold, over those who have both of two measures. A last fold is left empty."""
    sizes, m = np.r_[np.bincount(fold), 0], levels.shape[1]
    stacked = np.full((len(sizes), sizes.max(), m), -1, np.int8)
    stacked[np.arange(sizes.max()) < sizes[:, None]] = levels[np.argsort(fold, kind="stable")]
    stacked = np.ascontiguousarray(stacked.transpose(0, 2, 1))
    known = np.concatenate([stacked >= 0, stacked.clip(0)], axis=1, dtype=float)
    joint = known @ known.transpose(0, 2, 1)
    histograms = np.stack([(stacked == level).sum(axis=2) for level in range(width)], axis=2)
    return joint[:, :m, :m], joint[:, m:, :m], joint[:, m:, m:], histograms
