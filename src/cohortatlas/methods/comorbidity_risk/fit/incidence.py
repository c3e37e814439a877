"""The cumulative incidence at the horizon in each node of a group's tree.

A large cohort has hundreds of thousands of nodes, too many for stats/survival.py, which gives the
same numbers for one.
"""

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED, DIED, EVENT_FREE, FollowUp
from cohortatlas.methods.comorbidity_risk.forest import LEAF, Nodes
from cohortatlas.stats.intervals import wilson

MAX_STRATA, MIN_STRATUM = 8, 300
MAX_UNREACHED = 0.05
"""The share of people who may have left while nobody like them was followed to the horizon."""


def incidence(follow_up: FollowUp, event: np.ndarray) -> list[float]:
    """Return the people, the events, and the risk with the ends of its 95% interval.

    The risk is NaN if follow-up does not reach the horizon.
    """
    sums = _aalen_johansen(*_tallies(follow_up, event, np.zeros(len(event), int)), 1)
    return [*sums[0, :2], *_estimates(sums)[0]]


def mixed_incidence(follow_up: FollowUp) -> list[float]:
    """Return `incidence` for people of all ages and diseases, as the mean over strata of censoring.

    One curve for all of them would lean towards the risk of those who are followed for longest.
    """
    count = min(len(follow_up.status) // MIN_STRATUM, MAX_STRATA)
    is_reached = follow_up.status == EVENT_FREE
    if count < 2 or follow_up.leaving is None or not is_reached.any():
        return incidence(follow_up, follow_up.event)
    cuts = np.quantile(follow_up.leaving, np.arange(1, count) / count)
    stratum = np.digitize(follow_up.leaving, cuts)
    # A stratum in which nobody reaches the horizon joins the next, which is followed for longer.
    reached = np.flatnonzero(np.bincount(stratum[is_reached]))
    stratum = (np.searchsorted(reached, np.arange(count), "right") - 1).clip(0)[stratum]
    sums = _aalen_johansen(*_tallies(follow_up, follow_up.event, stratum), len(reached))
    n, events, known, risk, variance = sums.T
    share = n / n.sum()
    spread = share**2 @ variance + share @ (risk - share @ risk) ** 2 / n.sum()
    whole = n.sum(), events.sum(), known.sum(), share @ risk, spread
    return [*whole[:2], *_estimates(np.array([whole]))[0]]


def with_incidence(
    splits: np.ndarray, leaves: np.ndarray, follow_up: FollowUp, event: np.ndarray
) -> Nodes:
    """Return a tree's nodes with the counts and the risk of the members, given each one's leaf."""
    keys, counts, n_times = _tallies(follow_up, event, leaves)
    parent, inner = np.full(len(splits), -1), np.flatnonzero(splits[:, 0] != LEAF)
    parent[inner + splits[inner, 2] + np.array([[0], [1]])] = inner
    node, time = np.divmod(keys, n_times)
    every_key, sources = [keys], [rows := np.arange(len(keys))]
    while (has_parent := node > 0).any():
        node, rows = parent[node[has_parent]], rows[has_parent]
        every_key.append(node * n_times + time[rows])
        sources.append(rows)
    keys, which = _distinct(np.concatenate(every_key))
    rows = np.concatenate(sources)
    counts = np.array([np.bincount(which, own[rows]) for own in counts])
    sums = _aalen_johansen(keys, counts, n_times, len(splits))
    n, events, _, risk, _ = sums.T
    weighted = risk / (1 - risk).clip(1 / n.clip(1)) * (n - events)
    counts = np.column_stack([n, events, np.where(events < n, weighted, events)])
    return Nodes(splits, counts, _estimates(sums))


def _tallies(
    follow_up: FollowUp, event: np.ndarray, part: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Count the events, deaths, censored and survivors, at each time in each part of the people.

    Returns the rising keys `part * n_times + time's rank`, (4, n_keys) counts, and n_times.
    """
    left, died = follow_up.status == CENSORED, follow_up.status == DIED
    rank, n_times = np.zeros(len(event), int), 1
    if left.any():
        rank, times = pd.factorize(follow_up.time_within, sort=True)
        n_times = len(times)
    keys, which = _distinct(part * n_times + rank)
    fate = np.where(event, 0, 3 - 2 * died - left)
    return keys, np.bincount(4 * which + fate, minlength=4 * len(keys)).reshape(-1, 4).T, n_times


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.unique_inverse`, without sorting if the keys lie close together."""
    if keys.max(initial=0) > 8 * len(keys):
        return np.unique_inverse(keys)
    occurs = np.bincount(keys) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[keys]


def _aalen_johansen(keys: np.ndarray, counts: np.ndarray, n_times: int, n_parts: int) -> np.ndarray:
    """Return (n_parts, 5): people, events, known outcomes, the risk or NaN, and its variance."""
    part, (events, deaths, _, _) = keys // n_times, counts

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(part, values, n_parts)

    def earlier(values: np.ndarray) -> np.ndarray:
        before = values.cumsum() - values
        return before - before[first]

    sizes = np.bincount(part, minlength=n_parts)
    first, ended = (sizes.cumsum() - sizes)[part], events + deaths
    people, all_events, left, reached = map(total, (counts.sum(axis=0), events, *counts[2:]))
    n = people[part] - earlier(counts.sum(axis=0))
    free = np.exp(earlier(np.log1p(-ended / n * (ended < n))))
    gain = free * events / n
    risk = total(gain)
    later = risk[part] - earlier(gain) - gain
    greenwood, cross = ended / (n * np.maximum(n - ended, 1)), gain / n
    variance = total(greenwood * later**2 + cross * (free * (n - events) / n - 2 * later))
    # Without a survivor, the curve must end in an event or a death, and few may have left.
    is_closed = (total(ended == n) > 0) & (left <= MAX_UNREACHED * people)
    risk = np.where((reached > 0) | is_closed, risk.clip(0, 1), np.nan)
    return np.column_stack([people, all_events, people - left, risk, variance])


def _estimates(sums: np.ndarray) -> np.ndarray:
    """Return each risk with Wilson's interval, at the sample size that its variance implies."""
    known, risk, variance = sums.T[2:]
    is_inside = (np.minimum(risk, 1 - risk) > 1e-9) & (variance > 0)
    size = np.where(is_inside, risk * (1 - risk) / variance.clip(1e-300), known.clip(1e-9))
    return np.column_stack([risk, *wilson(risk * size, size)])
