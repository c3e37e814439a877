"""Conditions that cut across subtypes: a few codes, such as a diagnosis and its drugs, that go
with one another and with nothing else.

They are one fact recorded several times. Counted in full, they would cut every subtype in two, or
pull patients of different subtypes into a cluster of their own.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cohortatlas.methods.code_clusters.mixture import MAX_CODES

MAX_CONDITION_CODES = 5
# Two codes are linked if they correlate this much, among patients with equally many codes.
LINK = 0.3
# Codes are related if one's holders have the other this many times more or less often than others.
RELATED_RATIO = 2
RELATED_ERRORS = 3


def modelled_columns(codes: sparse.csr_array) -> np.ndarray:
    """Return the columns of the commonest codes, with only the first of each lone condition's."""
    common = codes[:, :MAX_CODES].astype(float)
    _, group = connected_components(_correlations(common) > LINK, directed=False)
    sizes = np.bincount(group)
    is_kept = np.ones(len(group), bool)
    # A single group of codes has nothing to cut across.
    if np.count_nonzero(sizes > 1) > 1:
        counts = (common @ sparse.eye_array(len(sizes), format="csr")[group]).tocsr()
        for own in np.flatnonzero((sizes > 1) & (sizes <= MAX_CONDITION_CODES)).tolist():
            if _is_lone(counts, own, sizes):
                is_kept[np.flatnonzero(group == own)[1:]] = False
    return np.flatnonzero(is_kept)


def _correlations(codes: sparse.csr_array) -> np.ndarray:
    """Return the correlations between codes that remain after allowing for their number."""
    both = sparse.hstack([codes, sparse.csr_array(codes.sum(axis=1)[:, None])], format="csr")
    mean = both.mean(axis=0)
    covariance = (both.T @ both).toarray() / both.shape[0] - np.outer(mean, mean)
    with_number = covariance[-1, :-1] / np.sqrt(covariance[-1, -1] + 1e-9)
    covariance = covariance[:-1, :-1] - np.outer(with_number, with_number)
    # Two codes of a single patient correlate perfectly, so each variance gets a few more holders.
    spread = np.sqrt(covariance.diagonal().clip(min=0) + 10 / both.shape[0])
    return covariance / np.outer(spread, spread)


def _is_lone(counts: sparse.csr_array, own: int, sizes: np.ndarray) -> bool:
    """Return whether the holders of a group's codes have the other codes as everybody does.

    `counts` has each patient's number of codes in each group. A small subtype's patients may be
    too few to lack any one group clearly, so the other groups are also pooled.
    """
    holds, is_other = counts[:, [own]].toarray().ravel() >= 2, np.arange(len(sizes)) != own
    pooled = sparse.csr_array((counts @ (is_other & (sizes > 1)))[:, None])
    others = sparse.hstack([counts[:, is_other], pooled], format="csr")
    inside, outside = others[holds].mean(axis=0), others[~holds].mean(axis=0)
    variance = others.power(2).mean(axis=0) - others.mean(axis=0) ** 2
    error = np.sqrt(variance.clip(min=0) * (1 / holds.sum() + 1 / (~holds).sum()))
    is_less = RELATED_RATIO * inside < outside
    # Among hundreds of rare codes, some meet by chance.
    is_more = (inside > RELATED_RATIO * outside) & np.append(sizes[is_other] > 1, True)
    return not ((np.abs(inside - outside) > RELATED_ERRORS * error) & (is_less | is_more)).any()
