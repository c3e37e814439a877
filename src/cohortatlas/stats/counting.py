"""Counting rows, and the different people behind them."""

import numpy as np
from scipy import sparse


def cross_count(rows: np.ndarray, columns: np.ndarray, n_rows: int, n_columns: int) -> np.ndarray:
    """Count rows by two labels, both of which count from 0."""
    cells = np.asarray(rows, np.int64) * n_columns + columns
    return np.bincount(cells, minlength=n_rows * n_columns).reshape(n_rows, n_columns)


def shares(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Divide counts, giving NaN where there is no whole."""
    return part / np.where(whole > 0, whole, np.nan)


def people_in(rows: np.ndarray, people: np.ndarray) -> int:
    """Count the different people in some rows. `people` numbers each row's person from 0."""
    return int(np.count_nonzero(np.bincount(people[rows])))


def influential_people(
    deviations: np.ndarray, members: np.ndarray, unusual: np.ndarray
) -> np.ndarray:
    """Count the people who move each group's mean off the median; NaN if nobody does.

    They are few where most share one value, or where an outlier outweighs the rest, and the mean
    then tells their values. This is Kish's effective number, scaled to be n for normal values.
    """
    effective = np.pi / 2 * shares((members @ deviations) ** 2, members @ deviations**2)
    return np.minimum(unusual, effective)


def people_with(matrix: sparse.csr_array, people: np.ndarray) -> np.ndarray:
    """Count, for each column of a matrix of ones and zeros, the different people who have a one."""
    rows = np.arange(len(people))
    shape = (people.max(initial=0) + 1, len(people))
    by_person = sparse.csr_array((np.ones(len(people), np.float32), (people, rows)), shape=shape)
    return np.asarray(((by_person @ matrix) > 0).sum(axis=0), int)


class PeopleCounter:
    """Counts the different people in each of several groups of rows, for many masks in turn."""

    def __init__(self, groups: np.ndarray, people: np.ndarray) -> None:
        """`groups` is a mask of shape (n_groups, n_rows); groups may overlap."""
        self._groups, self._people = groups, people
        self._has_repeats = np.bincount(people).max(initial=0) > 1

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self._has_repeats:
            return np.array([people_in(group & rows, self._people) for group in self._groups], int)
        return np.array([np.count_nonzero(group & rows) for group in self._groups], int)
