"""Log-rank tests, within ages, of each further disease among the members of a parent group."""

import numba
import numpy as np
from scipy.special import betainc

from cohortatlas.stats.intervals import Z_95

SUMS = ["n", "observed", "expected", "variance", "third", "above", "below"]
"""The holders, their events, the first three cumulants of those events if the disease makes no
difference, and the two sides of Mantel and Haenszel's ratio."""
MIN_SAME_AGE = 10
"""People are compared within years of age, merged until each stratum has this many."""


@numba.njit(cache=True)
def log_rank_sums(
    members: np.ndarray,
    time: np.ndarray,
    causes: np.ndarray,
    counted: int,
    sets: np.ndarray,
    year: np.ndarray,
    n_diseases: int,
) -> np.ndarray:
    """Return (n_diseases, len(SUMS)), comparing each disease's holders with the other members.

    `members` are positions in the other arrays, in order of time. An event counts if its `causes`
    share a disease with `counted`. `year` is the age in whole years from 0.
    """
    stratum = _age_strata(year, members)
    size = stratum[-1] + 1
    at_risk, events = np.zeros(size), np.zeros(size)
    holders, own_events = np.zeros((size, n_diseases)), np.zeros((size, n_diseases))
    sums = np.zeros((n_diseases, 7))
    touched, n_touched = np.empty(size, np.int64), 0
    for at in range(len(members) - 1, -1, -1):
        row = members[at]
        age, had_it = stratum[year[row]], causes[row] & counted != 0
        if had_it and events[age] == 0:
            touched[n_touched], n_touched = age, n_touched + 1
        at_risk[age] += 1
        events[age] += had_it
        for disease in range(n_diseases):
            has = sets[row] >> disease & 1
            holders[age, disease] += has
            own_events[age, disease] += has * had_it
        if n_touched and (at == 0 or time[members[at - 1]] < time[row]):
            for age in touched[:n_touched]:
                _add_table(sums, at_risk[age], events[age], holders[age], own_events[age])
                events[age], own_events[age] = 0, 0
            n_touched = 0
    sums[:, 0] = holders.sum(axis=0)
    return sums


@numba.njit(cache=True)
def _age_strata(year: np.ndarray, members: np.ndarray) -> np.ndarray:
    counts = np.bincount(year[members])
    stratum, number, inside, left = np.empty(len(counts), np.int64), 0, 0, len(members)
    for age in range(len(counts)):
        if min(inside, left) >= MIN_SAME_AGE:
            number, inside = number + 1, 0
        stratum[age], inside, left = number, inside + counts[age], left - counts[age]
    return stratum


@numba.njit(cache=True, inline="always")
def _add_table(
    sums: np.ndarray, n: float, events: float, holders: np.ndarray, own_events: np.ndarray
) -> None:
    """Add one risk set, in which the holders' events are hypergeometric."""
    spread, lean = events * (n - events) / max(n - 1, 1), (n - 2 * events) / max(n - 2, 1)
    for disease in range(len(holders)):
        share, own = holders[disease] / n, own_events[disease]
        variance = spread * share * (1 - share)
        sums[disease, 1] += own
        sums[disease, 2] += events * share
        sums[disease, 3] += variance
        sums[disease, 4] += variance * (1 - 2 * share) * lean
        sums[disease, 5] += own * (n - holders[disease] - events + own) / n
        sums[disease, 6] += (events - own) * (holders[disease] - own) / n


def p_greater(
    observed: np.ndarray, expected: np.ndarray, variance: np.ndarray, third: np.ndarray
) -> np.ndarray:
    """Return one-sided p-values, which are 1 where the events could not have fallen otherwise.

    The tail is that of a shifted binomial with the same three cumulants. A normal tail is far too
    light at the levels that Bonferroni's correction asks for.
    """
    is_open = variance > 1e-9
    variance = np.where(is_open, variance, 1)
    share = ((1 - third / variance) / 2).clip(1e-6, 1 - 1e-6)
    trials = variance / (share * (1 - share))
    count = np.minimum(observed - expected + trials * share, trials)
    tail = betainc(count.clip(1e-9), trials - count + 1, share)
    return np.where(is_open & (count > 0), tail, 1)


def pooled_ratio(above: float, below: float, variance: float) -> np.ndarray:
    """Return Mantel and Haenszel's ratio with its 95% interval; NaN if a side has no events."""
    if min(above, below) <= 0:
        return np.full(3, np.nan)
    error = np.sqrt(variance / (above * below))
    return above / below * np.exp(np.array([0, -Z_95, Z_95]) * error)
