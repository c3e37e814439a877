"""Scores are equations in the cells of a confusion matrix, and must not solve for withheld ones."""

import numpy as np

from cohortatlas.results.counts import fewest, is_small
from cohortatlas.results.suppression import follows_from

COARSE_DIGITS = 2


def behind_scores(confusion: np.ndarray) -> int:
    """The fewest patients of a class who are right or wrong. With two classes, say, plain and
    balanced accuracy together give every cell."""
    right = confusion.diagonal()
    return fewest([right, confusion.sum(axis=1) - right])


def behind_own_scores(confusion: np.ndarray, withheld: np.ndarray) -> int:
    """The same for a published matrix, whose withheld cells hide one another."""
    if withheld.diagonal().any() or behind_columns(confusion, withheld):
        return 1
    return behind_scores(confusion)


def behind_columns(confusion: np.ndarray, withheld: np.ndarray) -> int:
    """The smallest cell that follows from the row totals and the column totals that precision
    gives, if it is small; else 0."""
    cells = np.arange(confusion.size).reshape(confusion.shape)
    solved = confusion.ravel()[
        follows_from([*cells, *cells.T[~withheld.diagonal()]], withheld.ravel())
    ]
    return fewest(solved[is_small(solved)])
