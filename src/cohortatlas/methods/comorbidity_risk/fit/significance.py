"""One-sided tests of a group against the other members of its parent."""

import numpy as np
from scipy.special import bdtrc, gammaln


def fisher_greater(
    n: np.ndarray, events: np.ndarray, parent_n: np.ndarray, parent_events: np.ndarray
) -> np.ndarray:
    """Return Fisher's exact one-sided p-value for each child against its parent's other members.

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


def log_rank_greater(time: np.ndarray, event: np.ndarray, in_child: np.ndarray) -> float:
    """Return the one-sided log-rank p-value of a child against its parent's other members.

    Rows come in order of time. The tail is binomial, which errs on the safe side where the normal
    one is too light.
    """
    first = np.searchsorted(time, time[event])
    share_at_risk = in_child[::-1].cumsum()[::-1][first] / (len(time) - first)
    observed = np.count_nonzero(event & in_child)
    return float(bdtrc(observed - 1, len(first), share_at_risk.mean())) if observed else 1.0
