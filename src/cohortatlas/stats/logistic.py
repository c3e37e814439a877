"""Weighted logistic regression with an offset and a normal prior on each coefficient.

scikit-learn has neither, nor the covariance that the intervals need.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

MAX_STEPS = 50


@dataclass(frozen=True)
class Logistic:
    """A fitted model's coefficients, with their covariance."""

    coefficients: np.ndarray
    covariance: np.ndarray

    def variance(self, design: np.ndarray) -> np.ndarray:
        """Return the variance of each row's log-odds."""
        return np.sum(design @ self.covariance * design, axis=1)


def fit_logistic(
    design: np.ndarray | sparse.csr_array,
    event: np.ndarray,
    weight: np.ndarray,
    prior_sd: np.ndarray,
    offset: np.ndarray | float = 0,
    start: np.ndarray | None = None,
) -> Logistic:
    """Fit by Newton's method, with the weights scaled to a mean of 1."""
    weight, penalty = weight / weight.mean(), prior_sd**-2.0

    def loss(coefficients: np.ndarray) -> float:
        log_odds = design @ coefficients + offset
        return (
            weight @ (np.logaddexp(0, log_odds) - event * log_odds) + penalty @ coefficients**2 / 2
        )

    coefficients = np.zeros(len(penalty)) if start is None else start
    for _ in range(MAX_STEPS):
        risk = expit(design @ coefficients + offset)
        gradient = design.T @ (weight * (risk - event)) + penalty * coefficients
        hessian = design.T @ (sparse.diags_array(weight * risk * (1 - risk)) @ design)
        hessian = hessian + np.diag(penalty)
        step, before = np.linalg.solve(hessian, gradient), loss(coefficients)
        while loss(coefficients - step) > before + 1e-6:
            step /= 2
        coefficients = coefficients - step
        if gradient @ step < 1e-3:
            break
    return Logistic(coefficients, np.linalg.inv(hessian))
