"""Logistic regression with a normal prior on each coefficient, for prediction.

Neither scikit-learn nor statsmodels gives a penalised fit with the covariance that intervals need.
Unpenalised effects are in regression.py.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MAX_STEPS = 50
BATCH_ROWS = 10_000

Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""Gives the negative log-likelihood of some coefficients, with its gradient and Hessian."""


@dataclass(frozen=True)
class Logistic:
    """A fitted model's coefficients, with their covariance."""

    coefficients: np.ndarray
    covariance: np.ndarray
    converged: bool = True

    def variance(self, design: np.ndarray) -> np.ndarray:
        """Return the variance of each row's log-odds."""
        return np.sum(design @ self.covariance * design, axis=1)


def fit_logistic(
    design: np.ndarray,
    event: np.ndarray,
    weight: np.ndarray,
    prior_sd: np.ndarray,
    offset: np.ndarray | float = 0,
    start: np.ndarray | None = None,
) -> Logistic:
    """Fit a weighted logistic regression, with the weights scaled to a mean of 1."""
    weight, size = weight / weight.mean(), len(prior_sd)
    offsets = np.broadcast_to(offset, len(event))

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for first in range(0, len(event), BATCH_ROWS):
            rows = slice(first, first + BATCH_ROWS)
            x, y, w = design[rows].astype(float), event[rows], weight[rows]
            log_odds = x @ coefficients + offsets[rows]
            small = np.exp(-np.abs(log_odds))
            risk = np.where(log_odds > 0, 1, small) / (1 + small)
            value += w @ (np.log1p(small) + np.maximum(log_odds, 0) - y * log_odds)
            gradient += (w * (risk - y)) @ x
            hessian += (x.T * (w * risk * (1 - risk))) @ x
        return value, gradient, hessian

    return posterior_mode(loss, prior_sd, np.zeros(size) if start is None else start)


def posterior_mode(loss: Loss, prior_sd: np.ndarray, start: np.ndarray) -> Logistic:
    """Minimise a convex loss plus the priors' penalty by Newton's method, halving long steps."""
    penalty = prior_sd**-2.0
    coefficients, step, best = start, np.zeros(len(start)), np.inf
    covariance = np.full((len(start), len(start)), np.nan)
    for _ in range(MAX_STEPS):
        value, gradient, hessian = loss(trial := coefficients - step)
        value += penalty @ trial**2 / 2
        if not value <= best + 1e-6:
            step = step / 2
            continue
        coefficients, best, gradient = trial, value, gradient + penalty * trial
        covariance = np.linalg.inv(hessian + np.diag(penalty))
        step = covariance @ gradient
        # The squared length of the step, in standard errors.
        if gradient @ step < 1e-2:
            return Logistic(coefficients - step, covariance)
    return Logistic(coefficients, covariance, converged=False)
