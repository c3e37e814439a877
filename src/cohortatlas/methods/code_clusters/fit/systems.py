"""Code systems that stand in for one another, such as ICD-9 before a date and ICD-10 after it."""

from itertools import combinations

import numpy as np
from scipy import sparse

MIN_SHARE = 0.05
# Two systems are alternatives if patients have both at most this often, relative to chance.
MAX_OVERLAP = 0.4


def alternative_systems(codes: sparse.csr_array, systems: np.ndarray) -> list[str]:
    """Return two systems that patients seldom both have, the commoner first, or else none.

    `systems` names each column's.
    """
    has = {str(name): codes @ (systems == name) > 0 for name in np.unique(systems)}
    is_coded = codes.sum(axis=1) > 0
    for pair in combinations(sorted(has, key=lambda name: -has[name].sum()), 2):
        a, b = (has[name][is_coded] for name in pair)
        if b.mean() >= MIN_SHARE and np.mean(a & b) <= MAX_OVERLAP * a.mean() * b.mean():
            return list(pair)
    return []
