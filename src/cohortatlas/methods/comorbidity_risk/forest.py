"""The kept groups' models for one outcome, and what they say together about each person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortatlas.methods.comorbidity_risk.coding import People
from cohortatlas.methods.comorbidity_risk.imputation import Imputers
from cohortatlas.methods.comorbidity_risk.trees import Nodes

# The columns of `opinions`: log-odds and their standard error, by two ways of combining groups.
SMALLEST_ERROR, WEIGHTED_MEAN = slice(0, 2), slice(2, 4)


@dataclass(frozen=True)
class Forest:
    """An entry for each group, in every array but the nodes'."""

    stratum: np.ndarray
    diseases: np.ndarray
    tree_size: np.ndarray
    imputers: Imputers
    nodes: Nodes

    @cached_property
    def roots(self) -> np.ndarray:
        return self.tree_size.cumsum() - self.tree_size

    @cached_property
    def _log_odds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.nodes.log_odds(slice(None))

    def memberships(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        """A person and a group for each time that the one is in the other."""
        strata = people.stratum
        found = [np.empty((2, 0), np.int64)]
        for stratum in np.unique(strata):
            rows, groups = (
                np.flatnonzero(strata == stratum),
                np.flatnonzero(self.stratum == stratum),
            )
            person, group = np.nonzero(holds(people.diseases[rows], self.diseases[groups]))
            found.append(np.stack([rows[person], groups[group]]))
        person, group = np.concatenate(found, axis=1)
        return person, group

    def opinions(self, people: People, n_levels: np.ndarray) -> np.ndarray:
        person, group = self.memberships(people)
        combinations = self.imputers.fill(people.levels, person, group, n_levels)
        leaf = self.nodes.leaves(self.roots[group], combinations, n_levels)
        log_odds, variance = self._log_odds
        return combine_opinions(len(people), person, log_odds[leaf], variance[leaf])


def holds(sets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(n_sets, n_groups): whether a set has all the diseases of a group."""
    return sets[:, None] & groups == groups


def combine_opinions(
    n_people: int, person: np.ndarray, log_odds: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """(n_people, 4) from the leaves that they reach; NaN for someone in no group."""
    smallest = np.full(n_people, np.inf)
    np.minimum.at(smallest, person, variance)
    columns = []
    for weight in (variance == smallest[person], 1 / variance):
        total = np.bincount(person, weight, n_people)
        total = np.where(total > 0, total, np.nan)
        # Groups share their members, so errors are averaged as if they were fully correlated.
        for value in (log_odds, np.sqrt(variance)):
            columns.append(np.bincount(person, weight * value, n_people) / total)
    return np.column_stack(columns)


def plant(
    stratum: np.ndarray,
    diseases: np.ndarray,
    imputers: Sequence[Imputers],
    trees: Sequence[Nodes],
    n_measures: int,
) -> Forest:
    """A forest from each group's imputer and tree. There may be none."""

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


def join(forests: Sequence[Forest]) -> Forest:
    stratum, diseases, tree_size = (
        np.concatenate([getattr(forest, name) for forest in forests])
        for name in ("stratum", "diseases", "tree_size")
    )
    imputers, trees = [f.imputers for f in forests], [f.nodes for f in forests]
    whole = plant(stratum, diseases, imputers, trees, imputers[0].base.shape[1])
    return Forest(stratum, diseases, tree_size, whole.imputers, whole.nodes)
