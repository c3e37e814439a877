"""The cumulative incidence at the horizon in each node of a group's tree.

A large cohort has hundreds of thousands of nodes, too many for stats/survival.py, which gives the
same numbers for one.
"""

import numba
import numpy as np

from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED, DIED, FollowUp
from cohortatlas.methods.comorbidity_risk.forest import LEAF, Nodes
from cohortatlas.stats.intervals import wilson

MAX_STRATA, MIN_STRATUM = 8, 300


def incidence(follow_up: FollowUp, event: np.ndarray) -> list[float]:
    """Return the people, the events, and the risk with the ends of its 95% interval."""
    if not len(event):
        return [0, 0, np.nan, np.nan, np.nan]
    sums = _aalen_johansen(*_in_order(follow_up, event))
    return [*sums[:2], *_estimates(np.array([sums]))[0]]


def mixed_incidence(follow_up: FollowUp) -> list[float]:
    """Return `incidence` for people of all ages and diseases, as the mean over strata of censoring.

    One curve for all of them would lean towards the risk of those who are followed for longest.
    """
    count = min(len(follow_up.status) // MIN_STRATUM, MAX_STRATA)
    if count < 2 or follow_up.leaving is None:
        return incidence(follow_up, follow_up.event)
    order, *data = _in_order(follow_up, follow_up.event)
    cuts = np.quantile(follow_up.leaving, np.arange(1, count) / count)
    stratum, found = np.digitize(follow_up.leaving[order], cuts), []
    # A stratum in which nobody reaches the horizon joins the next, which is followed for longer.
    waiting = np.zeros(len(order), bool)
    for number in np.unique(stratum)[::-1]:
        waiting |= stratum == number
        sums = _aalen_johansen(order[waiting], *data)
        if not sums[-1] or number == stratum.min():
            found.append(sums)
            waiting[:] = False
    n, events, known, risk, variance, unseen = np.array(found).T
    share = n / n.sum()
    spread = share**2 @ variance + share @ (risk - share @ risk) ** 2 / n.sum()
    whole = n.sum(), events.sum(), known.sum(), share @ risk, spread, share @ unseen
    return [*whole[:2], *_estimates(np.array([whole]))[0]]


def with_incidence(
    splits: np.ndarray, levels: np.ndarray, follow_up: FollowUp, event: np.ndarray
) -> Nodes:
    """Return a tree's nodes with the counts and the risk of the members who reach each."""
    sums = _descend(splits, levels, *_in_order(follow_up, event))
    n, events, _, risk = sums.T[:4]
    weighted = risk / (1 - risk).clip(1 / n.clip(1)) * (n - events)
    counts = np.column_stack([n, events, np.where(events < n, weighted, events)])
    return Nodes(splits, counts, _estimates(sums))


def _in_order(follow_up: FollowUp, event: np.ndarray) -> tuple[np.ndarray, ...]:
    left, died = follow_up.status == CENSORED, follow_up.status == DIED
    time = follow_up.time_within if left.any() else np.zeros(len(event))
    return np.argsort(time), time, event, died, left


def _estimates(sums: np.ndarray) -> np.ndarray:
    """Return each risk with Wilson's interval, at the sample size that its variance implies.

    Where nobody is followed to the horizon, the risk is that at the last follow-up, and the
    interval runs up to the risk if everyone left had the event.
    """
    known, risk, variance, unseen = sums.T[2:]
    is_inside = (np.minimum(risk, 1 - risk) > 1e-12) & (variance > 0)
    size = np.where(is_inside, risk * (1 - risk) / variance.clip(1e-300), known.clip(1e-9))
    low, high = wilson(risk * size, size)
    return np.column_stack([risk, low, np.minimum(high + unseen, 1)])


@numba.njit(cache=True)
def _descend(
    splits: np.ndarray,
    levels: np.ndarray,
    order: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    died: np.ndarray,
    left: np.ndarray,
) -> np.ndarray:
    sums, waiting = np.empty((len(splits), 6)), [(0, order)]
    while waiting:
        node, rows = waiting.pop()
        sums[node] = _aalen_johansen(rows, time, event, died, left)
        measure, highest, ahead = splits[node]
        if measure != LEAF:
            is_high = levels[:, measure][rows] > highest
            waiting.append((node + ahead, rows[~is_high]))
            waiting.append((node + ahead + 1, rows[is_high]))
    return sums


@numba.njit(cache=True)
def _aalen_johansen(
    rows: np.ndarray, time: np.ndarray, event: np.ndarray, died: np.ndarray, left: np.ndarray
) -> tuple[float, float, float, float, float, float]:
    """Return people, events, known outcomes, the risk, its variance, and the share left unseen."""
    risk = total = known = events = ended = 0.0
    # The delta method's variance is a quadratic in the final risk, with these coefficients.
    square = linear = constant = 0.0
    free, n, is_reached = 1.0, float(len(rows)), False
    for at, row in enumerate(rows):
        events, ended = events + event[row], ended + (event[row] or died[row])
        known += not left[row]
        is_reached |= not (left[row] or event[row] or died[row])
        if at + 1 == len(rows) or time[rows[at + 1]] > time[row]:
            if ended:
                risk += free * events / n
                greenwood, cross = ended / (n * max(n - ended, 1)), free * events / n**2
                square += greenwood
                linear += greenwood * risk + cross
                constant += greenwood * risk**2 + cross * (2 * risk + free * (n - events) / n)
                free *= 1 - ended / n
            total, events, ended, n = total + events, 0.0, 0.0, len(rows) - at - 1.0
    variance = square * risk**2 - 2 * linear * risk + constant
    return float(len(rows)), total, known, min(risk, 1.0), variance, 0.0 if is_reached else free
