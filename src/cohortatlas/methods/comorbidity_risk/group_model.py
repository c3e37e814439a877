"""One group's model: imputation, screening and a tree, all refitted inside every fold."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.methods.comorbidity_risk.imputation import (
    Imputers,
    fit_imputers,
    levels_of,
    place_values,
)
from cohortatlas.methods.comorbidity_risk.screening import screening_p
from cohortatlas.methods.comorbidity_risk.settings import TreeSettings
from cohortatlas.methods.comorbidity_risk.trees import Nodes, grow_trees

MIN_FOLD = 4


@dataclass(frozen=True)
class GroupModel:
    imputer: Imputers
    screened: np.ndarray
    tree: Nodes
    folds: int
    accuracy: float
    brier: float
    log_odds: np.ndarray
    """Each member's, from the tree that was grown without them."""
    variance: np.ndarray


def fit_group(
    levels: np.ndarray,
    event: np.ndarray,
    event_weight: np.ndarray,
    n_levels: np.ndarray,
    settings: TreeSettings,
) -> GroupModel:
    """Members come in random order. Table k leaves out fold k, and the last table nobody."""
    n = len(levels)
    folds = min(settings.folds, n // MIN_FOLD)
    fold = np.arange(n) * folds // n
    imputers = fit_imputers(levels, fold, n_levels, settings.imputer)
    completed, cell_levels, pattern = _complete(levels, imputers, n_levels)
    held_out = completed[fold, pattern]

    n_cells = len(cell_levels)
    counts = np.empty((folds + 1, n_cells, 3))
    slots = (completed + n_cells * np.arange(folds + 1)[:, None]).ravel()
    for column, values in enumerate((np.ones(n), event, event * event_weight)):
        everyone = np.bincount(
            slots, np.tile(np.bincount(pattern, values), folds + 1), counts[..., 0].size
        )
        left_out = np.bincount(fold * n_cells + held_out, values, len(everyone))
        counts[:, :, column] = (everyone - left_out).reshape(folds + 1, n_cells)

    screened = screening_p(cell_levels, counts, n_levels.max(initial=1)) < settings.screening_p
    nodes, roots, leaves = grow_trees(cell_levels, counts, screened, settings.min_leaf)
    leaf = leaves[fold, held_out]
    share = (nodes.counts[:, 1] / nodes.counts[:, 0])[leaf]
    log_odds, variance = nodes.log_odds(slice(None))
    return GroupModel(
        Imputers(*(part[-1:].copy() for part in vars(imputers).values())),
        screened[-1],
        Nodes(nodes.splits[roots[-1] :].copy(), nodes.counts[roots[-1] :].copy()),
        folds,
        accuracy=float(np.mean((share > 0.5) == event)),
        brier=float(np.mean((share - event) ** 2)),
        log_odds=log_odds[leaf],
        variance=variance[leaf],
    )


def _complete(
    levels: np.ndarray, imputers: Imputers, n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each imputer's cell for each pattern of levels and gaps, the cells' levels, and each
    member's pattern."""
    numbers, pattern = np.unique((levels + 1) @ place_values(n_levels + 1), return_inverse=True)
    patterns = (levels_of(numbers, n_levels + 1) - 1).astype(np.int8)
    tables = len(imputers.base)
    # Pattern by pattern, so that the branches on its gaps repeat and are predicted.
    rows, which = np.arange(len(patterns)).repeat(tables), np.tile(np.arange(tables), len(patterns))
    combinations = imputers.fill(patterns, rows, which, n_levels)
    occurs = np.bincount(combinations) > 0
    cells = (occurs.cumsum() - 1)[combinations].reshape(-1, tables).T
    return cells, levels_of(np.flatnonzero(occurs), n_levels), pattern
