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
    cell_levels, counts, held_out = _count_tables(
        levels, [np.ones(n), event.astype(float), event * event_weight], fold, imputers, n_levels
    )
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


def _count_tables(
    levels: np.ndarray,
    columns: list[np.ndarray],
    fold: np.ndarray,
    imputers: Imputers,
    n_levels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' levels, each table's sums of the columns by cell, and each member's cell under
    the imputer that did not see them."""
    numbers, pattern = np.unique((levels + 1) @ place_values(n_levels + 1), return_inverse=True)
    patterns = (levels_of(numbers, n_levels + 1) - 1).astype(np.int8)
    # Folds differ so little that most patterns of levels and gaps are completed alike in all.
    lowest, highest = _complete(patterns, imputers.bounds(n_levels), n_levels)
    varies = lowest != highest
    completed = _complete(patterns[varies], imputers, n_levels)
    occurs = np.bincount(np.r_[lowest, completed.ravel()]) > 0
    cell_of = occurs.cumsum() - 1
    usual, varying = cell_of[lowest], cell_of[completed]
    held_out, moved = usual[pattern], np.flatnonzero(varies[pattern])
    held_out[moved] = varying[fold[moved], (varies.cumsum() - 1)[pattern[moved]]]

    tables, n_cells = len(completed), occurs.sum()
    slots = np.r_[
        (varying + n_cells * np.arange(tables)[:, None]).ravel(), fold * n_cells + held_out
    ]
    counts = np.empty((tables, n_cells, len(columns)))
    for column, values in enumerate(columns):
        by_pattern = np.bincount(pattern, values)
        changes = np.bincount(
            slots, np.r_[np.tile(by_pattern[varies], tables), -values], tables * n_cells
        )
        counts[:, :, column] = np.bincount(usual, by_pattern * ~varies, n_cells) + changes.reshape(
            tables, -1
        )
    return levels_of(np.flatnonzero(occurs), n_levels), counts, held_out


def _complete(patterns: np.ndarray, imputers: Imputers, n_levels: np.ndarray) -> np.ndarray:
    """(n_imputers, n_patterns) combinations."""
    rows, which = np.indices((len(patterns), len(imputers.base)))
    return imputers.fill(patterns, rows.ravel(), which.ravel(), n_levels).reshape(rows.shape).T
