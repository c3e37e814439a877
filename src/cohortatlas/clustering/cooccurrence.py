"""Evidence of clusters in sparse codes, where distances are too coarse to show a gap.

Without subtypes, patients differ only in how many codes they have, and among patients with equally
many, having one code makes no other likelier. So a cluster's typical codes are dealt into two
hands on training patients, and held-out patients who hold a code of each hand are counted.
"""

import numpy as np
from scipy.special import bdtrc

MAX_DENSITY = 0.2
TYPICAL_CODES = 12
# Co-occurrence must beat chance by a margin, so that sheer numbers do not make a trifle significant.
MIN_EXCESS = 1.1


def is_sparse_codes(matrix: np.ndarray) -> bool:
    """Return whether a matrix is all flags, and most of them are off."""
    return bool(((matrix == 0) | (matrix == 1)).all() and matrix.mean() <= MAX_DENSITY)


def cooccurrence_p_value(training: np.ndarray, members: np.ndarray, held_out: np.ndarray) -> float:
    """Test whether a cluster's typical codes occur together in held-out patients.

    Both matrices are boolean, (n_patients, n_codes); `members` marks a training cluster.
    """
    excess = training[members].mean(axis=0) - training[~members].mean(axis=0)
    typical = np.argsort(-excess, kind="stable")[:TYPICAL_CODES]
    typical = typical[excess[typical] > excess.max() / 4]
    first, second = (held_out[:, hand].any(axis=1) for hand in (typical[::2], typical[1::2]))

    n_codes = held_out.sum(axis=1)
    everyone, with_first, with_second = (np.bincount(n_codes, w) for w in (None, first, second))
    expected = MIN_EXCESS * np.sum(with_first * with_second / np.maximum(everyone, 1))
    observed, possible = np.sum(first & second), np.minimum(with_first, with_second).sum()
    if observed < expected + 1:
        return 1.0
    # The count is a sum of hypergeometric ones, whose upper tail is lighter than this binomial's.
    return float(bdtrc(observed - 1, int(possible), expected / possible))
