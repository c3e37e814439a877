"""Log-rank tests, within ages, of each further disease among the members of a parent group."""

import numpy as np
from scipy.special import betainc

from cohortatlas.stats.intervals import Z_95

SUMS = ["n", "observed", "expected", "variance", "third", "above", "below"]
"""The holders, their events, the first three cumulants of those events if the disease makes no
difference, and the two sides of Mantel and Haenszel's ratio."""
MIN_SAME_AGE = 10
"""People are compared within years of age, merged until each stratum has this many."""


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
    stratum = _age_strata(year[members])
    order = np.argsort(stratum, kind="stable")
    rows, stratum = members[order], stratum[order]
    had_it, time = causes[rows] & np.int64(counted) != 0, time[rows]
    # In this order, a risk set runs from the first of its tie to the end of its stratum.
    ties = np.append(0, 1 + np.flatnonzero((stratum[1:] != stratum[:-1]) | (time[1:] != time[:-1])))
    starts = ties[np.logical_or.reduceat(had_it, ties)]
    ends = np.searchsorted(stratum, stratum[starts], "right")
    has, cases = _bits(sets[rows], n_diseases), np.flatnonzero(had_it)
    edges, at = np.unique_inverse(np.concatenate([[0], starts, ends[ends < len(rows)]]))
    beyond = np.zeros((n_diseases, len(edges) + 1))
    beyond[:, -2::-1] = np.add.reduceat(has, edges, 1, np.int32)[:, ::-1].cumsum(axis=1)
    holders = beyond[:, at[1 : 1 + len(starts)]] - beyond[:, np.searchsorted(edges, ends)]
    first = np.searchsorted(cases, starts)
    own = np.add.reduceat(has.take(cases, axis=1), first, 1, np.int32).astype(float)
    n, events = (ends - starts).astype(float), np.diff(first, append=len(cases))

    # In each risk set, the holders' events are hypergeometric.
    spread = events * (n - events) / np.maximum(n - 1, 1)
    lean, share = (n - 2 * events) / np.maximum(n - 2, 1), holders / n
    mixed, without = share * (1 - share), holders - own
    return np.column_stack(
        [
            beyond[:, 0],
            own.sum(axis=1),
            share @ events,
            mixed @ spread,
            mixed * (1 - 2 * share) @ (spread * lean),
            own * (n - events - without) @ (1 / n),
            (events - own) * without @ (1 / n),
        ]
    )


def _age_strata(year: np.ndarray) -> np.ndarray:
    numbers, number, inside, left = [], 0, 0, len(year)
    for count in np.bincount(year).tolist():
        if min(inside, left) >= MIN_SAME_AGE:
            number, inside = number + 1, 0
        numbers.append(number)
        inside, left = inside + count, left - count
    return np.array(numbers, np.uint8).take(year)


def _bits(sets: np.ndarray, n_diseases: int) -> np.ndarray:
    """Return (n_diseases, n_sets): 1 where a set has the disease."""
    octets = np.array([sets >> first for first in range(0, n_diseases, 8)]).astype(np.uint8)
    bits = octets[:, None] >> np.arange(8, dtype=np.uint8)[:, None] & 1
    return bits.reshape(-1, len(sets))[:n_diseases]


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
