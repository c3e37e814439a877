"""Sets of rows that overlap, nest and add up in ways that only the data show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cohortatlas.results.counts import SMALLEST_COUNT

ROUNDING = 1e-5
BATCH_ROWS = 8192


def numbered(people: pd.Series) -> np.ndarray:
    """Each row's person, from 0."""
    return pd.factorize(people)[0]


def people_in(rows: np.ndarray, people: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(people[rows])))


def few_set_apart(sets: Sequence[np.ndarray], people: np.ndarray) -> np.ndarray:
    """For each mask in turn, the few people whom its count would set apart, alone or with any sum
    and difference of earlier counts; 0 if it is safe. Unsafe counts are taken to be withheld.

    Suppose that a set differs from such a sum only in some rows. Its least-squares residual on the
    earlier sets is orthogonal to that sum, so the residual's sum of squares is at most the number of
    those rows, and at most the sum of its absolute values in them.
    """
    shared = _rows_in_common(sets)
    most_rows = np.sort(np.bincount(people))[1 - SMALLEST_COUNT :].sum()
    # The weights of the sets in each vector of an orthonormal basis of those that are published.
    basis, rank = np.zeros_like(shared), 0
    few = np.zeros(len(sets), int)
    for position, own in enumerate(sets):
        projection = basis[:rank] @ shared[position]
        squares = shared[position, position] - projection @ projection
        if squares < ROUNDING:
            continue
        weights = -projection @ basis[:rank]
        weights[position] = 1
        if shared[position, position] < SMALLEST_COUNT:
            few[position] = people_in(own, people)
        elif squares < most_rows + ROUNDING:
            residual = sum(
                w * rows for w, rows in zip(weights, sets, strict=True) if abs(w) > 1e-12
            )
            few[position] = _people_to_reach(squares, np.bincount(people, np.abs(residual)))
        if not few[position]:
            basis[rank], rank = weights / np.sqrt(squares), rank + 1
    return few


def _rows_in_common(sets: Sequence[np.ndarray]) -> np.ndarray:
    shared = np.zeros((len(sets), len(sets)))
    for start in range(0, len(sets[0]), BATCH_ROWS):
        block = np.array([rows[start : start + BATCH_ROWS] for rows in sets], np.float32)
        shared += block @ block.T
    return shared


def _people_to_reach(squares: float, by_person: np.ndarray) -> int:
    """0 if a few are not enough."""
    largest = -np.sort(-by_person)[: SMALLEST_COUNT - 1]
    is_reached = largest.cumsum() > squares - ROUNDING
    return int(is_reached.argmax() + 1) if is_reached.any() else 0


def differs_by_few(cohort: pd.DataFrame, earlier: list[pd.Series], own: pd.Series) -> bool:
    """Whether a study's ids are those of its cohort, of earlier studies, or of any sum or
    difference of them, but for a few people. `cohort` has each row's `id` and `person`."""
    ids = pd.Index(cohort["id"])
    sets = [np.ones(len(ids), bool), *(ids.isin(study) for study in (*earlier, own))]
    return bool(few_set_apart(sets, numbered(cohort["person"]))[-1])
