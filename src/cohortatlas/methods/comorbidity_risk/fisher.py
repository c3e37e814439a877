"""Fisher's exact test, for many groups at once."""

import numpy as np
from scipy.special import gammaln


def fisher_greater(
    n: np.ndarray, events: np.ndarray, parent_n: np.ndarray, parent_events: np.ndarray
) -> np.ndarray:
    """Fisher's exact one-sided test of a child against its parent's other members.

    SciPy's hypergeometric tail is far slower on large groups, so the shorter tail is summed here.
    """
    above = events * parent_n > parent_events * n
    tail = _upper_tail(
        n,
        np.where(above, events, n - events + 1),
        parent_n,
        np.where(above, parent_events, parent_n - parent_events),
    )
    return np.where(above, tail, 1 - tail)


def _upper_tail(n: np.ndarray, k: np.ndarray, total: np.ndarray, marked: np.ndarray) -> np.ndarray:
    tail = np.zeros(len(n))
    live = np.flatnonzero(k <= np.minimum(n, marked))
    n, k, total, marked = (values[live].astype(float) for values in (n, k, total, marked))
    term = np.exp(
        _log_choose(marked, k) + _log_choose(total - marked, n - k) - _log_choose(total, n)
    )
    while len(live):
        tail[live] += term
        term = term * (marked - k) * (n - k) / ((k + 1) * (total - marked - n + k + 1))
        more = term > 1e-13 * tail[live]
        live, term, n, k, total, marked = (v[more] for v in (live, term, n, k + 1, total, marked))
    return tail


def _log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
