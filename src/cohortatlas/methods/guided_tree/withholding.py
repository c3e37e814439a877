"""Scores are equations in the cells of the confusion matrix, and must not solve for withheld ones."""

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from cohortatlas.results.disclosure import SMALLEST_COUNT, is_small

COARSE_DIGITS = 2
NATURAL_SCORES = ["natural_accuracy", "natural_accuracy_low", "natural_accuracy_high", "natural_f1"]


def columns_would_tell(confusion: np.ndarray, withheld: np.ndarray) -> bool:
    """Whether a small cell follows from the row totals and the column totals that precision gives."""
    if not withheld.any():
        return False
    true, predicted = np.nonzero(withheld)
    classes = np.arange(len(confusion))[:, None]
    totals = np.vstack([true == classes, (predicted == classes)[~withheld.diagonal()]])
    is_fixed = np.abs(null_space(totals.astype(float))).sum(axis=1) < 1e-9
    return bool(is_small(confusion[withheld][is_fixed]).any())


def has_few_right_or_wrong(confusion: np.ndarray) -> bool:
    right = confusion.diagonal()
    return bool(is_small(np.stack([right, confusion.sum(axis=1) - right])).any())


def coarsened(performance: pd.DataFrame, is_telling: np.ndarray) -> pd.DataFrame:
    """With two classes, say, plain and balanced accuracy together give every cell.

    So a telling row loses a digit and its exact count, and keeps its scores at natural prevalence
    only if their last digit stands for ten patients or more.
    """
    rows = performance.copy()
    rows.loc[is_telling] = rows.loc[is_telling].round(COARSE_DIGITS)
    right = rows["correct"].to_numpy()
    # Disclosure control withholds the whole of these rows, which it tells by their count.
    is_withheld = is_small(right) | is_small(rows["n"].to_numpy() - right)
    if is_telling[0]:
        # A lead, added to its row's accuracy, gives that of the first row.
        leads = rows.filter(like="lead").columns
        rows[leads] = np.nan if is_withheld[0] else rows[leads].round(COARSE_DIGITS)
    is_blanked = is_telling & ~is_withheld
    rows["correct"] = rows["correct"].astype("Int64").mask(is_blanked)
    is_fine = rows["n"] < (SMALLEST_COUNT - 1) * 10**COARSE_DIGITS
    rows.loc[is_blanked & is_fine, NATURAL_SCORES] = np.nan
    return rows
