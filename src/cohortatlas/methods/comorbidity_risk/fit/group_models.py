"""Each kept group's model: imputation, screening and a tree, all refitted inside every fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import members_by_set, stratum_number
from cohortatlas.methods.comorbidity_risk.fit.imputers import MIN_COLLINEARITY, fit_imputers
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.trees import grow_trees, screening_p
from cohortatlas.methods.comorbidity_risk.forest import Forest, Nodes, combine_leaves
from cohortatlas.methods.comorbidity_risk.imputation import Imputers, levels_of, place_values
from cohortatlas.methods.comorbidity_risk.settings import TreeSettings

GROUP_SCORES = [
    "n_features",
    "folds",
    "accuracy",
    "brier",
    *(f"accuracy_{kind}" for kind in MIN_COLLINEARITY),
]
MIN_FOLD = 4


@dataclass(frozen=True)
class BandFit:
    """The models of one age band's kept groups, for one outcome."""

    forest: Forest
    groups: pd.DataFrame
    """The search's row for each of the forest's groups, with its cross-validated GROUP_SCORES."""
    rows: np.ndarray
    """The band's training rows in the sample."""
    predictions: np.ndarray
    """Their out-of-fold `combine_leaves`."""


def fit_age_band(
    sample: Sample, searched: dict[str, pd.DataFrame], part: int, settings: TreeSettings
) -> dict[str, BandFit]:
    """Fit the model of every kept group in age band number `part`, for each outcome."""
    return {
        outcome: _fit(
            sample, outcome, groups[groups["kept"] & (groups["band"] == part)], part, settings
        )
        for outcome, groups in searched.items()
    }


def _fit(
    sample: Sample, outcome: str, groups: pd.DataFrame, band: int, settings: TreeSettings
) -> BandFit:
    rows = sample.rows(outcome, "train")
    rows = rows[sample.people.band[rows] == band]
    people, follow_up = sample.people.take(rows), sample.outcomes[outcome].take(rows)
    n_levels = sample.coding.n_levels
    rows_of = {sex: np.flatnonzero(people.sex == sex) for sex in groups["sex"].unique()}
    holders = {sex: members_by_set(people.diseases[own]) for sex, own in rows_of.items()}
    compared = np.linspace(0, len(groups) - 1, settings.compared_groups).round()

    imputers, trees, scores = [], [], []
    person, log_odds, variance = [np.empty(0, np.int64)], [np.empty(0)], [np.empty(0)]
    for number, (sex, diseases) in enumerate(zip(groups["sex"], groups["diseases"], strict=True)):
        members = rows_of[sex][holders[sex](diseases)]
        event = follow_up.causes[members] & diseases != 0
        data = (
            people.levels.take(members, axis=0),
            event,
            follow_up.event_weight[members],
            n_levels,
        )
        model = fit_group(*data, settings)
        accuracies = {settings.imputer: model.accuracy} if number in compared else {}
        for kind in MIN_COLLINEARITY.keys() - accuracies if accuracies else ():
            accuracies[kind] = fit_group(
                *data, settings.model_copy(update={"imputer": kind})
            ).accuracy
        by_imputer = [accuracies.get(kind, np.nan) for kind in MIN_COLLINEARITY]
        scores.append([model.screened.sum(), model.folds, model.accuracy, model.brier, *by_imputer])
        imputers.append(model.imputer)
        trees.append(model.tree)
        person.append(members)
        log_odds.append(model.log_odds)
        variance.append(model.variance)

    strata = stratum_number(groups["band"].to_numpy(), groups["sex"].to_numpy())
    return BandFit(
        build_forest(strata, groups["diseases"].to_numpy(), imputers, trees, len(n_levels)),
        groups.reset_index(drop=True).join(pd.DataFrame(scores, columns=GROUP_SCORES, dtype=float)),
        rows,
        combine_leaves(len(rows), np.hstack(person), np.hstack(log_odds), np.hstack(variance)),
    )


@dataclass(frozen=True)
class GroupModel:
    """One group's imputer and tree, with their cross-validated scores."""

    imputer: Imputers
    screened: np.ndarray
    tree: Nodes
    folds: int
    accuracy: float
    brier: float
    log_odds: np.ndarray
    """Each member's log-odds, from the tree that was grown without them."""
    variance: np.ndarray


def fit_group(
    levels: np.ndarray,
    event: np.ndarray,
    event_weight: np.ndarray,
    n_levels: np.ndarray,
    settings: TreeSettings,
) -> GroupModel:
    """Fit and cross-validate one group's model. Its members must come in random order.

    Count table k leaves out fold k, and the last table leaves out nobody.
    """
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
    """Return the cells' levels, each table's sums of the columns by cell, and each member's cell.

    A member's cell is the one under the imputer that was fitted without them.
    """
    numbers, pattern = np.unique((levels + 1) @ place_values(n_levels + 1), return_inverse=True)
    patterns = (levels_of(numbers, n_levels + 1) - 1).astype(np.int8)
    # Folds differ so little that most patterns of known and missing levels are completed alike in all.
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
    """Return (n_imputers, n_patterns) numbers of the completed combinations."""
    rows, which = np.indices((len(patterns), len(imputers.base)))
    return imputers.fill(patterns, rows.ravel(), which.ravel(), n_levels).reshape(rows.shape).T


def build_forest(
    stratum: np.ndarray,
    diseases: np.ndarray,
    imputers: Sequence[Imputers],
    trees: Sequence[Nodes],
    n_measures: int,
) -> Forest:
    """Return a forest of each group's imputer and tree. There may be no groups."""

    def stacked(parts: Sequence[object], name: str, *shape: int, kind: type = float) -> np.ndarray:
        return np.concatenate([np.empty((0, *shape), kind), *(getattr(p, name) for p in parts)])

    return Forest(
        stratum,
        diseases,
        np.array([len(tree.splits) for tree in trees], np.int64),
        Imputers(
            stacked(imputers, "means", n_measures),
            stacked(imputers, "base", n_measures),
            stacked(imputers, "slopes", n_measures, n_measures),
        ),
        Nodes(stacked(trees, "splits", 3, kind=np.int64), stacked(trees, "counts", 3)),
    )


def join_forests(forests: Sequence[Forest]) -> Forest:
    """Return one forest with the groups of all these, in order."""
    stratum, diseases, tree_size = (
        np.concatenate([getattr(forest, name) for forest in forests])
        for name in ("stratum", "diseases", "tree_size")
    )
    imputers, trees = [f.imputers for f in forests], [f.nodes for f in forests]
    whole = build_forest(stratum, diseases, imputers, trees, imputers[0].base.shape[1])
    return Forest(stratum, diseases, tree_size, whole.imputers, whole.nodes)
