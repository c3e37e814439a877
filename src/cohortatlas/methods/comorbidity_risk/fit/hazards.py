"""Fitting the smooth model: a penalised logistic hazard for the event, and another for death."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from cohortatlas.methods.comorbidity_risk.coding import People
from cohortatlas.methods.comorbidity_risk.smooth import Layout, SmoothRisk, SmoothTerms
from cohortatlas.stats.logistic import BATCH_ROWS, Logistic, posterior_mode
from cohortatlas.stats.survival import CENSORED, COMPETING, EVENT

MAX_INTERVALS, LATE_INTERVALS, EVENTS_AN_INTERVAL = 10, 4, 15
MIN_LATE_EVENTS = 30
"""Follow-up beyond the last horizon is used if it holds this many events."""
# Prior standard deviations of log odds ratios: fixed, or where the search for one starts.
INTERCEPT_SD, MAIN_EFFECT_SD = 10.0, 1.0
START_SD = {"missing": 0.25, "bends": 0.15, "with age": 0.1, "combinations": 0.2, "changes": 0.15}
START_WEIGHT = 0.5
"""A starting value counts as this many coefficients, which keeps a variance from reaching 0."""
TAIL_DEGREES = 4
"""The priors are Student's t, so that one strong term among many null ones is not flattened."""
TUNING_ROUNDS, TUNING_STEPS = 2, 25
PRIOR_LOG_ODDS = -2.0
"""That a kind of term is needed at all. It is low because each kind's scale is fitted as well."""
WARM_UP_ROWS = 50_000


def fit_smooth(
    terms: SmoothTerms,
    people: People,
    time: np.ndarray,
    ending: np.ndarray,
    horizons: Sequence[float],
) -> list[SmoothRisk]:
    """Fit one model of an event, and return its risk by each of the rising horizons.

    `ending` says how follow-up ended at `time`. Without horizons, the times are not used, and the
    one risk is a logistic regression's.
    """
    if horizons:
        ends, periods = _intervals(time, ending, horizons)
    else:
        ends, periods = np.ones(1), np.zeros(1, int)
        time, ending = np.ones(len(time)), np.where(ending == EVENT, EVENT, CENSORED)
    layout = Layout(ends, periods, terms.size, terms.n_plain)
    ending = np.where(time <= ends[-1], ending, CENSORED)
    batches = []
    for start in range(0, len(people), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        own = people.take(rows)
        dense = np.ascontiguousarray(terms.dense(own), np.float32)
        batches.append(_Batch(dense, terms.combined(own), time[rows], ending[rows]))
    causes = [EVENT, COMPETING] if np.any(ending == COMPETING) else [EVENT]
    fits = [_fit_cause(terms, layout, batches, cause) for cause in causes]
    reached = np.searchsorted(ends, horizons, "right").tolist() or [1]
    return [SmoothRisk(terms, layout, fits, n_intervals) for n_intervals in reached]


def _intervals(
    time: np.ndarray, ending: np.ndarray, horizons: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each period into intervals in which about as many people's follow-up ends."""
    most = dict.fromkeys(horizons, MAX_INTERVALS)
    late = time[(ending == EVENT) & (time > horizons[-1])]
    if len(late) >= MIN_LATE_EVENTS:
        most[late.max()] = LATE_INTERVALS
    ends, start = [], 0.0
    for stop, limit in most.items():
        inside = (time >= start) & (time < stop)
        count = min(limit, np.sum(inside & (ending == EVENT)) // EVENTS_AN_INTERVAL)
        cuts = np.quantile(time[inside], np.arange(1, count) / count) if count > 1 else []
        ends += [cut for cut in {float(f"{cut:.2g}") for cut in cuts} if start < cut < stop]
        ends.append(start := stop)
    return np.sort(ends), np.searchsorted(horizons, np.sort(ends))


@dataclass(frozen=True)
class _Batch:
    dense: np.ndarray
    combined: sparse.csr_array
    time: np.ndarray
    ending: np.ndarray

    def trials(self, ends: np.ndarray, cause: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (n_people, n_intervals) shares of each interval at risk, and who had the cause.

        As in a life table, someone who is censored counts for the part that they were followed.
        """
        starts = np.r_[0, ends[:-1]]
        at_risk = ((self.time[:, None] - starts) / (ends - starts)).clip(0, 1)
        ended = np.flatnonzero(self.ending != CENSORED)
        last = ended, np.searchsorted(ends, self.time[ended])
        # Death's hazard is that of people who get through the interval without the event.
        at_risk[last] = (cause == EVENT) | (self.ending[ended] == cause)
        had_it = np.zeros(at_risk.shape)
        had_it[last] = self.ending[ended] == cause
        return at_risk, had_it


@dataclass
class _Loss:
    """One cause's negative log-likelihood, without a row for each person and interval.

    It remembers where it was last evaluated.
    """

    layout: Layout
    batches: list[_Batch]
    cause: int
    at: np.ndarray = field(default_factory=lambda: np.empty(0))
    found: tuple[float, np.ndarray, np.ndarray] = field(init=False)

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        if not np.array_equal(vector, self.at):
            parts = (self._of_batch(vector, batch) for batch in self.batches)
            value, gradient, hessian = next(parts)
            for more in parts:
                value, gradient, hessian = value + more[0], gradient + more[1], hessian + more[2]
            self.at, self.found = vector, (value, gradient, hessian)
        return self.found

    def _of_batch(self, vector: np.ndarray, batch: _Batch) -> tuple[float, np.ndarray, np.ndarray]:
        dense, combined, layout = batch.dense.astype(float), batch.combined, self.layout
        at_risk, had_it = batch.trials(layout.ends, self.cause)
        log_odds = layout.log_odds(vector, dense, combined).clip(-50, 50)
        odds = np.exp(log_odds)
        value = np.vdot(at_risk, np.log1p(odds)) - np.vdot(had_it, log_odds)
        expected = at_risk * odds / (1 + odds)
        residual, weight = expected - had_it, expected / (1 + odds)

        def summed(columns: np.ndarray) -> np.ndarray:
            return np.concatenate([dense.T @ columns, combined.T @ columns])

        gradient, hessian = np.zeros(len(vector)), np.zeros((len(vector), len(vector)))
        for own, matrix in layout.by_period:
            gradient += matrix.T @ summed(residual[:, own].sum(axis=1))
            gradient[own] = residual[:, own].sum(axis=0)
            root = np.sqrt(weight[:, own].sum(axis=1))[:, None]
            left, right = dense * root, (combined * root).tocsr()
            across = right.T @ left
            inner = np.block([[left.T @ left, across.T], [across, (right.T @ right).toarray()]])
            hessian += matrix.T @ inner @ matrix
            hessian[:, own] = matrix.T @ summed(weight[:, own])
            hessian[own] = hessian[:, own].T
            hessian[own, own] = weight[:, own].sum(axis=0)
        return float(value), gradient, hessian


def _fit_cause(terms: SmoothTerms, layout: Layout, batches: list[_Batch], cause: int) -> Logistic:
    n_intervals = len(layout.ends)
    changes = layout.n_terms + np.arange(layout.periods[-1] * layout.n_plain)
    prior_sd = np.full(n_intervals + layout.n_terms + len(changes), MAIN_EFFECT_SD)
    prior_sd[:n_intervals] = INTERCEPT_SD
    blocks = [
        (n_intervals + columns, START_SD[kind])
        for name, columns in (terms.columns | {"changes": changes}).items()
        if (kind := name.rstrip(" 0123456789")) in START_SD and len(columns)
    ]
    for columns, start_sd in blocks:
        prior_sd[columns] = start_sd

    start = np.zeros(len(prior_sd))
    at_risk, had_it = (counts.sum(axis=0) for counts in batches[0].trials(layout.ends, cause))
    start[:n_intervals] = logit((had_it + 0.5) / (at_risk + 1))
    if is_large := len(batches) > 2 * (few := WARM_UP_ROWS // BATCH_ROWS):
        start = posterior_mode(_Loss(layout, batches[:few], cause), prior_sd, start).coefficients
    loss = _Loss(layout, batches, cause)
    fit = posterior_mode(loss, prior_sd, start)
    # Many rows make the likelihood so nearly normal that a second round would change nothing.
    for _ in range((1 if is_large else TUNING_ROUNDS) * fit.converged):
        _, gradient, hessian = loss.found
        prior_sd = _tuned(prior_sd, blocks, hessian, hessian @ loss.at - gradient)
        fit = posterior_mode(loss, prior_sd, loss.at)
    return _averaged(fit, prior_sd, [columns for columns, _ in blocks]) if fit.converged else fit


def _averaged(fit: Logistic, prior_sd: np.ndarray, blocks: list[np.ndarray]) -> Logistic:
    """Average the fits with and without each block of terms, by their posterior probabilities.

    Shrinking alone leaves noise in terms that are not needed. The posterior is taken as normal, so
    that a block's Bayes factor is Savage and Dickey's ratio of densities at 0.
    """
    mean, covariance = fit.coefficients, fit.covariance
    for own in blocks:
        inner = covariance[np.ix_(own, own)]
        regression = np.linalg.solve(inner, covariance[own]).T
        distance = mean[own] @ np.linalg.solve(inner, mean[own])
        evidence = (distance + np.linalg.slogdet(inner)[1]) / 2 - np.log(prior_sd[own]).sum()
        # Never quite certain, which would leave the block without a variance.
        absent, shift = min(expit(-PRIOR_LOG_ODDS - evidence), 0.999), regression @ mean[own]
        mean = mean - absent * shift
        between = (1 - absent) * np.outer(shift, shift)
        covariance = covariance + absent * (between - regression @ covariance[own])
    return Logistic(mean, covariance)


def _tuned(
    prior_sd: np.ndarray,
    blocks: list[tuple[np.ndarray, float]],
    hessian: np.ndarray,
    score: np.ndarray,
) -> np.ndarray:
    """Return the priors that the data favour, by MacKay's updates of the marginal likelihood.

    The likelihood is taken as normal, with this Hessian and this score at zero.
    """
    variance, local = prior_sd**2, np.ones(len(prior_sd))
    for _ in range(TUNING_STEPS):
        covariance = np.linalg.inv(hessian + np.diag(1 / variance))
        squares, errors = (covariance @ score) ** 2, np.diag(covariance)
        for own, start_sd in blocks:
            degrees = np.sum(1 - errors[own] / variance[own])
            total = np.sum(squares[own] / local[own]) + START_WEIGHT * start_sd**2
            shared = total / (degrees + START_WEIGHT)
            local[own] = (TAIL_DEGREES + (squares[own] + errors[own]) / shared) / (TAIL_DEGREES + 1)
            variance[own] = shared * local[own]
    return np.sqrt(variance)
