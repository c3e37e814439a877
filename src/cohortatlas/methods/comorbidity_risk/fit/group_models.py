"""Each kept group's model: imputation, screening and a tree, all refitted inside every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part
from cohortatlas.methods.comorbidity_risk.coding import members_by_set, stratum_number
from cohortatlas.methods.comorbidity_risk.fit.follow_up import CENSORED, EVENT_FREE, FollowUp
from cohortatlas.methods.comorbidity_risk.fit.imputers import MIN_COLLINEARITY, fit_imputers
from cohortatlas.methods.comorbidity_risk.fit.incidence import with_incidence
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.trees import grow_trees, screening_p
from cohortatlas.methods.comorbidity_risk.forest import Forest, Nodes, descend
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
    members = _members(sample, outcome, band, "train")
    n_levels = sample.coding.n_levels
    compared = np.linspace(0, len(groups) - 1, settings.compared_groups).round()

    imputers, trees, scores = [], [], []
    for number, (sex, diseases) in enumerate(zip(groups["sex"], groups["diseases"], strict=True)):
        data = (*members(sex, diseases), n_levels)
        model = fit_group(*data, settings)
        accuracies = {settings.imputer: model.accuracy} if number in compared else {}
        for kind in MIN_COLLINEARITY.keys() - accuracies if accuracies else ():
            accuracies[kind] = fit_group(
                *data, settings.model_copy(update={"imputer": kind})
            ).accuracy
        by_imputer = [accuracies.get(kind, np.nan) for kind in MIN_COLLINEARITY]
        scores.append([model.screened.sum(), model.folds, model.accuracy, model.brier, *by_imputer])
        imputers.append(model.imputer)
        trees.append(tree_nodes(model.splits, model.imputer, *data))

    strata = stratum_number(groups["band"].to_numpy(), groups["sex"].to_numpy())
    sets = groups["diseases"].to_numpy()
    return BandFit(
        build_forest(strata, sets, imputers, trees, len(n_levels)),
        groups.reset_index(drop=True).join(pd.DataFrame(scores, columns=GROUP_SCORES, dtype=float)),
    )


def nodes_among(sample: Sample, outcome: str, forest: Forest, *parts: Part) -> Nodes:
    """Return the forest's nodes, with the counts and risks of the members in these parts."""
    splits, n_levels = forest.nodes.splits, sample.coding.n_levels
    counts, estimates = np.empty((2, len(splits), 3))
    for band in range(len(sample.coding.age_bands)):
        members = _members(sample, outcome, band, *parts)
        for sex in range(len(sample.coding.sexes)):
            stratum = stratum_number(np.array(band), np.array(sex))
            for group in np.flatnonzero(forest.stratum == stratum):
                own = slice(forest.roots[group], forest.roots[group] + forest.tree_size[group])
                data = members(sex, int(forest.diseases[group]))
                found = tree_nodes(splits[own], forest.imputers.take(int(group)), *data, n_levels)
                counts[own], estimates[own] = found.counts, found.estimates
    return Nodes(splits, counts, estimates)


def tree_nodes(
    splits: np.ndarray,
    imputer: Imputers,
    levels: np.ndarray,
    event: np.ndarray,
    follow_up: FollowUp,
    n_levels: np.ndarray,
) -> Nodes:
    """Return one tree's nodes, with these members' counts and risks."""
    patterns, pattern = _patterns(levels, n_levels)
    (filled,) = imputer.complete(patterns, n_levels)
    leaves = descend(splits, np.zeros_like(filled), filled, n_levels)
    return with_incidence(splits, leaves[pattern], follow_up, event)


def _members(
    sample: Sample, outcome: str, band: int, *parts: Part
) -> Callable[[int, int], tuple[np.ndarray, np.ndarray, FollowUp]]:
    """Return a function from a sex and diseases to their members' levels, events and follow-up."""
    rows = sample.followed(outcome, *parts)
    rows = rows[sample.people.band[rows] == band]
    people, follow_up = sample.people.take(rows), sample.outcomes[outcome].take(rows)
    rows_of = [np.flatnonzero(people.sex == sex) for sex in range(len(sample.coding.sexes))]
    holders = [members_by_set(people.diseases[own]) for own in rows_of]

    def members(sex: int, diseases: int) -> tuple[np.ndarray, np.ndarray, FollowUp]:
        own = follow_up.take(inside := rows_of[sex][holders[sex](diseases)])
        return people.levels.take(inside, axis=0), own.event_of(diseases), own

    return members


@dataclass(frozen=True)
class GroupModel:
    """One group's imputer and tree, with their cross-validated scores."""

    imputer: Imputers
    screened: np.ndarray
    splits: np.ndarray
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
    # Where nobody reaches the horizon, only events would be scored.
    can_be_scored = known.all() or np.any(follow_up.status == EVENT_FREE)
    return GroupModel(
        imputers.take(-1),
        screened[-1],
        splits[roots[-1] :].copy(),
        folds,
        accuracy=float(np.mean(((share > 0.5) == event)[known])) if can_be_scored else np.nan,
        brier=float(np.mean((share - event)[known] ** 2)) if can_be_scored else np.nan,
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
    patterns, pattern = _patterns(levels, n_levels)
    # Folds differ so little that most patterns of known and missing levels are completed alike in all.
    lowest, highest = imputers.bounds(n_levels).complete(patterns, n_levels)
    varies = lowest != highest
    completed = imputers.complete(patterns[varies], n_levels)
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


def _patterns(levels: np.ndarray, n_levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of known and missing levels, and which of them each member has."""
    pattern, numbers = pd.factorize((levels + 1) @ place_values(n_levels + 1))
    # Members with one pattern have the same row, so it does not matter which of them is taken.
    holder = np.empty(len(numbers), np.int64)
    holder[pattern] = np.arange(len(pattern))
    return levels[holder], pattern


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
