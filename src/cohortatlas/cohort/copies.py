"""Finding rows that are copies of one another, as when a join has repeated each patient."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.names import matching

_MIN_COPIES, _MIN_SHARE, _MIN_DISTINCT = 10, 0.02, 20
_BEYOND_CHANCE = 5


def with_copies_as_one_person(cohort: Cohort) -> Cohort:
    """Return the cohort with identical rows as one person's, if chance cannot explain them.

    Otherwise a model would be tested on the rows that it was trained on.
    """
    people = cohort.spec.patients
    if not people or people.person or cohort.simulated:
        return cohort
    passed_over = set(matching([*cohort.never_features, *cohort.spec.flags], cohort.table))
    names = [n for n in cohort.table if n not in passed_over and can_be_feature(cohort.table[n])]
    # Most tables are seen to have no copies within their first few columns.
    rows, keys = np.arange(len(cohort)), np.zeros(len(cohort), np.uint64)
    for position, name in enumerate(names):
        keys += _hashed(cohort.table[name].iloc[rows], position)
        if position % 8 == 7:
            is_repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
            rows, keys = rows[is_repeated], keys[is_repeated]
            if len(rows) < max(_MIN_COPIES, _MIN_SHARE * len(cohort)):
                return cohort
    if pd.Series(keys).duplicated().sum() < max(_MIN_COPIES, _MIN_SHARE * len(cohort)):
        return cohort

    columns = [*(_hashed(cohort.table[n], p) for p, n in enumerate(names)), _records(cohort)]
    keys = np.sum(columns, axis=0)
    _, first, own, sizes = np.unique(keys, True, True, True)
    n_repeated = np.count_nonzero(sizes > 1)
    is_many = len(cohort) - len(first) >= max(_MIN_COPIES, _MIN_SHARE * len(cohort))
    # One profile that recurs is usually that of patients with nothing recorded.
    if not is_many or n_repeated < 2 or len(first) < _MIN_DISTINCT:
        return cohort
    # Chance is judged from one column against the others. Alone, short lists of codes do repeat.
    if not cohort.measurements.size and all(len(np.unique(c)) == 1 for c in columns[:-1]):
        return cohort
    if any(n_repeated < _BEYOND_CHANCE * _by_chance(keys[first], c[first]) for c in columns):
        return cohort
    persons = cohort.ids.groupby(own).transform("min")
    return replace(cohort, identity=cohort.identity.assign(person=persons))


def has_copies(cohort: Cohort) -> bool:
    """Return whether some rows were taken for copies of others."""
    is_undeclared = cohort.spec.patients and not cohort.spec.patients.person
    return bool(is_undeclared and (cohort.identity["person"] != cohort.ids).any())


def _hashed(values: pd.Series | np.ndarray, position: int) -> np.ndarray:
    hashes = pd.util.hash_pandas_object(pd.Series(values), index=False).to_numpy()
    return pd.util.hash_array(hashes + np.uint64(position))


def _records(cohort: Cohort) -> np.ndarray:
    """Return a hash of each row's codes and measurements."""
    codes, keys = cohort.codes, np.zeros(len(cohort), np.uint64)
    owners = np.repeat(np.arange(len(cohort)), np.diff(codes.indptr))
    np.add.at(keys, owners, _hashed(codes.indices, 1))
    if cohort.measurements.size:
        values = pd.util.hash_pandas_object(cohort.measurements, index=False).to_numpy()
        np.add.at(keys, cohort.measured_rows, values)
    return keys


def _by_chance(keys: np.ndarray, column: np.ndarray) -> float:
    """Return how many pairs of different people would be identical by chance, going by a column.

    Pairs that differ in it alone show how many would agree in it too. Unlike a product of the
    columns' chances, that holds when the other columns are correlated.
    """
    sizes = np.unique(keys - column, return_counts=True)[1]
    counts = np.unique(column, return_counts=True)[1]
    agreeing = (counts * (counts - 1)).sum() / (len(column) * (len(column) - 1))
    return 0.0 if len(counts) == 1 else (sizes * (sizes - 1) / 2).sum() * agreeing / (1 - agreeing)
