"""Logistic and linear effects by statsmodels, in the form that Cox's in survival.py share.

A design is (n_rows, n_terms), complete and without an intercept. `people` numbers each row's
person; where anyone has several rows, the errors are clustered by person. statsmodels is imported
only where it is used, as that takes a second which most jobs need not spend.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import chi2

from cohortatlas.stats.intervals import Z_95

MAX_STEPS = 25
SETTLED = 1e-3
"""A coefficient that one more Newton step would move by more than this is heading for infinity."""

Solution = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Coefficients, their covariance, and the Newton step that remains."""


@dataclass(frozen=True)
class Regression:
    """A fitted model's coefficients and covariance, NaN for each term that did not converge."""

    coefficients: np.ndarray
    covariance: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        """Return which terms have an estimate.

        A term has none if one of its sides has no events, or if other terms determine it.
        """
        return ~np.isnan(self.coefficients)

    @property
    def errors(self) -> np.ndarray:
        """Return the standard errors."""
        return np.sqrt(np.diag(self.covariance).clip(0))

    def intervals(self) -> np.ndarray:
        """Return (n_terms, 3): each coefficient, and the ends of its 95% Wald interval."""
        return self.coefficients[:, None] + np.outer(self.errors, [0, -Z_95, Z_95])

    def p_values(self) -> np.ndarray:
        """Return each term's two-sided Wald p-value."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return chi2.sf((self.coefficients / self.errors) ** 2, 1)


def logistic_effects(event: np.ndarray, design: np.ndarray, people: np.ndarray) -> Regression:
    """Fit a logistic regression, whose coefficients are logarithms of odds ratios."""
    from statsmodels.discrete.discrete_model import Logit

    def solve(scaled: np.ndarray) -> Solution:
        model = Logit(event.astype(float), _with_intercept(scaled), check_rank=False, hasconst=True)
        fitted = model.fit(maxiter=MAX_STEPS, disp=False, **_clustered(people))
        step = np.linalg.solve(model.hessian(fitted.params), model.score(fitted.params))
        return fitted.params[1:], fitted.cov_params()[1:, 1:], step[1:]

    return fit_estimable(design, solve if 0 < event.sum() < len(event) else None)


def linear_effects(values: np.ndarray, design: np.ndarray, people: np.ndarray) -> Regression:
    """Fit least squares, whose coefficients are mean differences. Variances may be unequal."""
    from statsmodels.regression.linear_model import OLS

    def solve(scaled: np.ndarray) -> Solution:
        model = OLS(values.astype(float), _with_intercept(scaled), hasconst=True)
        fitted = model.fit(**_clustered(people) or {"cov_type": "HC1"})
        return fitted.params[1:], fitted.cov_params()[1:, 1:], np.zeros(scaled.shape[1])

    return fit_estimable(design, solve if len(values) > design.shape[1] + 1 else None)


def fit_estimable(design: np.ndarray, solve: Callable[[np.ndarray], Solution] | None) -> Regression:
    """Solve for the independent columns, standardised, and blank each term that has no estimate."""
    size = design.shape[1]
    coefficients, covariance = np.full(size, np.nan), np.full((size, size), np.nan)
    if solve is None:
        return Regression(coefficients, covariance)
    design = np.asarray(design, float)
    spread = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
    scaled = (design - design.mean(axis=0)) / spread
    kept, is_estimable = _independent(scaled.T @ scaled / len(scaled))
    try:
        # What statsmodels warns of is reported term by term, as `converged`.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if kept:
                values, covariance[np.ix_(kept, kept)], step = solve(scaled[:, kept])
                coefficients[kept] = np.where(np.abs(step) < SETTLED, values, np.nan)
    except np.linalg.LinAlgError:
        pass
    unit = np.where(is_estimable & np.isfinite(coefficients), 1 / spread, np.nan)
    return Regression(coefficients * unit, covariance * np.outer(unit, unit))


def has_repeats(people: np.ndarray) -> bool:
    """Return whether anyone has more than one row."""
    return bool(np.bincount(people).max(initial=0) > 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for their number by Holm's method. An unknown one counts, and stays NaN."""
    # statsmodels' runs the garbage collector, which takes 0.1 s a call.
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def _independent(correlations: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return columns that span the design, and which columns no others determine."""
    kept: list[int] = []
    for column in range(len(correlations)):
        trial = [*kept, column]
        if np.linalg.eigvalsh(correlations[np.ix_(trial, trial)])[0] > 1e-9:
            kept = trial
    values, vectors = np.linalg.eigh(correlations)
    return kept, np.square(vectors[:, values <= 1e-9]).sum(axis=1) < 1e-8


def _with_intercept(design: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(design)), design])


def _clustered(people: np.ndarray) -> dict[str, Any]:
    if not has_repeats(people) or np.ptp(people) == 0:
        return {}
    return {"cov_type": "cluster", "cov_kwds": {"groups": np.unique_inverse(people)[1]}}
