"""Noticing two clusters that differ mainly in where a variable's values pile up.

A floor, a detection limit, a dose of zero or a flag leaves almost no spread among the patients who
share a value. They then look like a tight class with a gap around it, the more so if a second
column repeats the first.
"""

from itertools import combinations

import numpy as np

from cohortatlas.clustering.separation import BEYOND_SLICES, MIN_ROWS, MIN_SEPARATION, separation

HEAP = 0.25
"""The share of a cluster that has one value."""
MAX_HEAPED = 2
"""Variables. More that agree are evidence of a class."""
DOMINANCE = 2
"""How many times farther apart the heaped variables put two clusters than all others do."""
MIN_BY_HEAPS = 2
"""Standard deviations. A map's ragged border blurs even a clean cut at a heap to under 3."""
RIDGE = 0.05


def cuts_at_a_heap(values: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether only one or two heaped variables set some two of the clusters apart.

    `values` is standardised, with NaN where missing, and `variables` numbers each column's source.
    """
    return bool(len(heaps_cut(values, variables, labels)))


def heaps_cut(values: np.ndarray, variables: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the heaped variables that alone set two clusters apart, for the first such two."""
    clusters = np.flatnonzero(np.bincount(labels) >= MIN_ROWS)
    described = [_Cluster(values[labels == cluster]) for cluster in clusters]
    found = (_heaps_between(*pair, variables) for pair in combinations(described, 2))
    return next(filter(len, found), variables[:0])


class _Cluster:
    """One cluster's values, with missing ones at the cohort's mean, and each column's shape."""

    def __init__(self, values: np.ndarray) -> None:
        ordered, run = np.sort(values, axis=0), max(2, int(HEAP * len(values)))
        self.has_heap = (ordered[run:] == ordered[:-run]).any(axis=0)
        self.recorded, self.values = values, np.nan_to_num(values)
        self.mean, self.variance = self.values.mean(axis=0), self.values.var(axis=0)


def _heaps_between(a: _Cluster, b: _Cluster, variables: np.ndarray) -> np.ndarray:
    squares = np.square(a.mean - b.mean) / ((a.variance + b.variance) / 2 + RIDGE)
    telling = np.bincount(variables, squares * (a.has_heap | b.has_heap))
    leading = np.argsort(-telling)[: min(MAX_HEAPED, np.count_nonzero(telling))]
    is_heaped = np.isin(variables, leading)
    by_heaps = _apart(a.values[:, is_heaped], b.values[:, is_heaped])
    if by_heaps < MIN_BY_HEAPS:
        return leading[:0]
    column = np.argmax(squares * is_heaped)
    is_cut = _is_cut(np.r_[a.recorded, b.recorded], column, (a.mean + b.mean)[column] / 2)
    # A number that is cut clean through, as age is by an age band, only repeats the heaped variable.
    repeats = is_cut & (squares < BEYOND_SLICES**2) & ~a.has_heap & ~b.has_heap
    rest = ~is_heaped & ~repeats
    by_rest = _apart(a.values[:, rest], b.values[:, rest])
    return leading if by_rest < min(MIN_SEPARATION, by_heaps / DOMINANCE) else leading[:0]


def _is_cut(values: np.ndarray, column: np.intp, middle: float) -> np.ndarray:
    """Whether each column's values do not overlap between the patients on either side in one."""
    sides = values[values[:, column] < middle], values[values[:, column] > middle]
    lows = [np.fmin.reduce(side, initial=np.inf) for side in sides]
    highs = [np.fmax.reduce(side, initial=-np.inf) for side in sides]
    return np.asarray(np.minimum(*highs) <= np.maximum(*lows))


def _apart(first: np.ndarray, second: np.ndarray) -> float:
    """Standard deviations between two clusters, on a linear discriminant.

    It learns from half the rows, so that its luck on those offsets its errors on the others.
    """
    halves = first[::2], second[::2]
    centred = np.vstack([own - own.mean(axis=0) for own in halves])
    within = centred.T @ centred / len(centred) + RIDGE * np.eye(first.shape[1])
    axis = np.linalg.solve(within, halves[0].mean(axis=0) - halves[1].mean(axis=0))
    return separation(first @ axis, second @ axis)
