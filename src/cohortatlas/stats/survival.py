"""Times to an event: Kaplan-Meier and cumulative incidence curves, and Cox's hazard ratios.

`people` numbers each row's person, and errors allow for a person's repeated rows. Logistic and
linear effects are in regression.py.
"""

import numpy as np
from scipy.stats import chi2, rankdata

from cohortatlas.stats.intervals import wilson
from cohortatlas.stats.regression import (
    MAX_STEPS,
    Regression,
    Solution,
    fit_estimable,
    has_repeats,
)

CENSORED, EVENT, COMPETING = range(3)
"""How a row's follow-up ended."""


def cumulative_incidence(
    time: np.ndarray, status: np.ndarray, at: np.ndarray, people: np.ndarray
) -> np.ndarray:
    """Return (len(at), 3): the risk of the EVENT by each time, and the ends of its 95% interval.

    This is Aalen and Johansen's estimate, which without COMPETING events is one minus Kaplan and
    Meier's. It is NaN at times that follow-up does not reach. The interval is Wilson's, at the
    sample size that the variance implies.
    """
    from statsmodels.duration.survfunc import CumIncidenceRight

    risks = np.full((len(at), 3), np.nan)
    if not len(time):
        return risks
    status = status.astype(int)
    times, position = np.unique(time, return_inverse=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        curves = CumIncidenceRight(time, status).cinc if status.any() else [np.zeros(len(times))]
    risk, before = curves[0], np.r_[1, 1 - np.sum(curves, axis=0)[:-1]]
    at_risk = np.bincount(position)[::-1].cumsum()[::-1]
    events, ended = (np.bincount(position, rows) for rows in (status == EVENT, status != CENSORED))
    gain = before / at_risk
    for row, last in enumerate(np.searchsorted(times, at, "right") - 1):
        if at[row] > times[-1] and ended[-1] < at_risk[-1]:
            continue
        value = float(np.clip(risk[last], 0, 1)) if last >= 0 else 0.0
        # Each row's influence on the risk, which gives Greenwood's variance if nobody repeats.
        loss = (value - risk) / np.maximum(at_risk - ended, 1)
        expected = np.r_[0, ((gain * events - loss * ended) / at_risk).cumsum()]
        own = gain[position] * (status == EVENT) - loss[position] * (status != CENSORED)
        influence = own * (position <= last) - expected[np.minimum(position, last) + 1]
        variance = np.square(np.bincount(people, influence)).sum()
        if min(value, 1 - value) > 1e-12 and variance > 0:
            size = value * (1 - value) / variance
        else:
            size = len(np.unique(people[(time >= at[row]) | (status != CENSORED)]))
        risks[row] = value, *wilson(value * size, size)
    return risks


def kaplan_meier(
    time: np.ndarray, event: np.ndarray, at: np.ndarray, people: np.ndarray
) -> np.ndarray:
    """Return (len(at), 3): the share still free of the event, and the ends of its 95% interval."""
    return 1 - cumulative_incidence(time, event, at, people)[:, [0, 2, 1]]


def uncensored_share(time: np.ndarray, censored: np.ndarray) -> np.ndarray:
    """Return, for each row, Kaplan and Meier's chance of not being censored before its time.

    At a tie, an event comes first.
    """
    position = np.unique_inverse(time)[1]
    ending, leaving = np.bincount(position), np.bincount(position, censored)
    later = len(time) - ending.cumsum()
    return np.r_[1, np.cumprod(1 - leaving / np.maximum(later + leaving, 1))][position]


def cox_effects(
    time: np.ndarray, event: np.ndarray, design: np.ndarray, people: np.ndarray
) -> Regression:
    """Fit Cox's model with Efron's ties. The coefficients are logarithms of hazard ratios.

    Count a competing event as no event, which makes the ratios cause-specific.
    """

    def solve(scaled: np.ndarray) -> Solution:
        likelihood = _PartialLikelihood(time, event, scaled)
        step = likelihood.maximise()
        covariance = np.linalg.inv(likelihood.information())
        if has_repeats(people):
            scores = _by_person(likelihood.score_residuals(), people[likelihood.order])
            covariance = covariance @ scores.T @ scores @ covariance
        return likelihood.coefficients, covariance, step

    return fit_estimable(design, solve if event.any() else None)


def proportional_hazards_p(
    time: np.ndarray, event: np.ndarray, design: np.ndarray, people: np.ndarray, terms: int
) -> float:
    """Test whether the hazard ratios of the design's first `terms` columns drift with time.

    This is Grambsch and Therneau's score test, against the rank of the event's time. The p-value
    is NaN if any of those ratios has no estimate.
    """
    p_value = np.nan

    def solve(scaled: np.ndarray) -> Solution:
        nonlocal p_value
        likelihood = _PartialLikelihood(time, event, scaled)
        step, information = likelihood.maximise(), likelihood.information()
        rank = rankdata(time[likelihood.order][likelihood.events])
        trend = (rank - rank.mean()) / len(rank)
        cross = likelihood.information(trend)[:terms]
        explained = np.linalg.solve(information, cross.T)
        scores = likelihood.score_residuals(trend)[:, :terms]
        if has_repeats(people):
            own = scores - likelihood.score_residuals() @ explained
            by_person = _by_person(own, people[likelihood.order])
            variance = by_person.T @ by_person
        else:
            variance = likelihood.information(trend**2)[:terms, :terms] - cross @ explained
        if trend.any():
            score = scores.sum(axis=0)
            p_value = chi2.sf(score @ np.linalg.solve(variance, score), terms)
        return likelihood.coefficients, information, step

    fitted = fit_estimable(design, solve if event.any() else None)
    return float(p_value) if fitted.converged[:terms].all() else np.nan


class _PartialLikelihood:
    """Efron's partial likelihood, by cumulative sums over the rows in order of time.

    statsmodels' PHReg gives the same estimates, but loops in Python over rows and event times, and
    its clustered errors take time in proportion to their product; benchmarks/describing.py has both.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, design: np.ndarray) -> None:
        self.order = np.argsort(time, kind="stable")
        time, self.design = time[self.order], design[self.order]
        self.events = np.flatnonzero(event[self.order])
        times, self.tie_starts, self.tie, sizes = np.unique_all(time[self.events])
        self.fraction = (np.arange(len(self.tie)) - self.tie_starts[self.tie]) / sizes[self.tie]
        self.tie_sizes, self.first_at_risk = sizes, np.searchsorted(time, times)
        self.times_passed = np.searchsorted(times, time, "right")
        self._move_to(np.zeros(design.shape[1]))

    def maximise(self) -> np.ndarray:
        """Take Newton's steps, and return the one that remains."""
        for _ in range(MAX_STEPS):
            score = (self.design[self.events] - self.means).sum(axis=0)
            step = np.linalg.solve(self.information(), score)
            if np.abs(step).max() < 1e-7:
                break
            start, before = self.coefficients, self.log_likelihood
            # A rare term's first step can overshoot so far that its information vanishes.
            first = min(1, 3 / np.abs(step * np.ptp(self.design, axis=0)).max())
            for share in first * 0.5 ** np.arange(20):
                self._move_to(start + share * step)
                if self.log_likelihood >= before - 1e-6:
                    break
        return step

    def information(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the observed information, with each event's part in it weighted."""
        exposure = self.hazard * self._over_risk_sets(weights / self.totals)
        return (self.design.T * exposure) @ self.design - (self.means.T * weights) @ self.means

    def score_residuals(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return each row's part in the score. Tied events must have the same weight."""
        shares = weights / self.totals
        residuals = self._over_risk_sets(self.means * shares[:, None])
        residuals -= self.design * self._over_risk_sets(shares)[:, None]
        residuals *= self.hazard[:, None]
        means = np.add.reduceat(self.means, self.tie_starts) / self.tie_sizes[:, None]
        residuals[self.events] += ((self.design[self.events] - means[self.tie]).T * weights).T
        return residuals

    def _move_to(self, coefficients: np.ndarray) -> None:
        log_hazard = self.design @ coefficients
        log_hazard -= log_hazard.max()
        self.coefficients, self.hazard = coefficients, np.exp(log_hazard)
        self.totals = self._in_risk_sets(self.hazard)
        self.means = self._in_risk_sets(self.design * self.hazard[:, None]) / self.totals[:, None]
        self.log_likelihood = log_hazard[self.events].sum() - np.log(self.totals).sum()

    def _in_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows' values over each event's risk set."""
        at_risk = np.add.reduceat(values, self.first_at_risk)[::-1].cumsum(axis=0)[::-1]
        tied = np.add.reduceat(values[self.events], self.tie_starts)
        return at_risk[self.tie] - (tied[self.tie].T * self.fraction).T

    def _over_risk_sets(self, values: np.ndarray) -> np.ndarray:
        """Sum, for each row, the values of the events in whose risk sets it is."""
        passed = np.add.reduceat(values, self.tie_starts).cumsum(axis=0)
        sums = np.insert(passed, 0, 0, axis=0)[self.times_passed]
        sums[self.events] -= np.add.reduceat((values.T * self.fraction).T, self.tie_starts)[
            self.tie
        ]
        return sums


def _by_person(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(people, column) for column in values.T])
