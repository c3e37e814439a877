"""Each kept group's model: imputation, screening and a tree, all refitted inside every fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import members_by_set, stratum_number
from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED, FollowUp
from cohortatlas.methods.comorbidity_risk.fit.imputers import MIN_COLLINEARITY, fit_imputers
from cohortatlas.methods.comorbidity_risk.fit.incidence import with_incidence
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.trees import grow_trees, screening_p
from cohortatlas.methods.comorbidity_risk.forest import Forest, Nodes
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
    rows = sample.followed(outcome, "train")
    rows = rows[sample.people.band[rows] == band]
    people, follow_up = sample.people.take(rows), sample.outcomes[outcome].take(rows)
    n_levels = sample.coding.n_levels
    rows_of = {sex: np.flatnonzero(people.sex == sex) for sex in groups["sex"].unique()}
    holders = {sex: members_by_set(people.diseases[own]) for sex, own in rows_of.items()}
    compared = np.linspace(0, len(groups) - 1, settings.compared_groups).round()

    imputers, trees, scores = [], [], []
    for number, (sex, diseases) in enumerate(zip(groups["sex"], groups["diseases"], strict=True)):
        members = rows_of[sex][holders[sex](diseases)]
        own = follow_up.take(members)
        event = own.event_of(diseases)
        data = (people.levels.take(members, axis=0), event, own, n_levels)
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

    strata = stratum_number(groups["band"].to_numpy(), groups["sex"].to_numpy())
    return BandFit(
        build_forest(strata, groups["diseases"].to_numpy(), imputers, trees, len(n_levels)),
        groups.reset_index(drop=True).join(pd.DataFrame(scores, columns=GROUP_SCORES, dtype=float)),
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
    held_out: np.ndarray
    """Each member's risk, from the tree that was grown without them."""


def fit_group(
    levels: np.ndarray,
    event: np.ndarray,
    follow_up: FollowUp,
    n_levels: np.ndarray,
    settings: TreeSettings,
) -> GroupModel:
    """Fit and cross-validate one group's model. Its members must come in random order.

    Count table k leaves out fold k, and the last table leaves out nobody. As in a life table,
    splits count a censored member as the share of the horizon for which they were followed.
    """
    n = len(levels)
    folds = min(settings.folds, n // MIN_FOLD)
    fold = np.arange(n) * folds // n
    imputers = fit_imputers(levels, fold, n_levels, settings.imputer)
    # Sixty-fourths add and subtract exactly, so a fold's table is as if counted afresh.
    followed = np.ceil(64 * follow_up.share_followed).clip(1) / 64
    cell_levels, counts, cell = _count_tables(
        levels, [followed, event.astype(float)], fold, imputers, n_levels
    )
    screened = screening_p(cell_levels, counts, n_levels.max(initial=1)) < settings.screening_p
    splits, totals, roots, leaves = grow_trees(cell_levels, counts, screened, settings.min_leaf)
    share, known = (totals[:, 1] / totals[:, 0])[leaves[fold, cell]], follow_up.status != CENSORED
    imputer = Imputers(*(part[-1:].copy() for part in vars(imputers).values()))
    filled = imputer.fill(levels, np.arange(n), np.zeros(n, np.int64), n_levels)
    cell, cells = pd.factorize(filled)
    return GroupModel(
        imputer,
        screened[-1],
        with_incidence(
            splits[roots[-1] :].copy(),
            levels_of(cells, n_levels).astype(np.int8)[cell],
            follow_up,
            event,
        ),
        folds,
        accuracy=float(np.mean(((share > 0.5) == event)[known])),
        brier=float(np.mean((share - event)[known] ** 2)),
        held_out=share,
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
        Nodes(
            stacked(trees, "splits", 3, kind=np.int64),
            stacked(trees, "counts", 3),
            stacked(trees, "estimates", 3),
        ),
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
