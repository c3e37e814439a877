"""The kept groups' trees for one outcome, and what they predict together for each person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.imputation import Imputers, place_values
from cohortatlas.stats.intervals import RATE_COLUMNS, wilson

LEAF = -1
# The columns of `predictions`: log-odds and their standard error, by two ways of combining groups.
SMALLEST_ERROR, WEIGHTED_MEAN = slice(0, 2), slice(2, 4)


@dataclass(frozen=True)
class Nodes:
    """The nodes of any number of trees."""

    splits: np.ndarray
    """(n_nodes, 3): the measure or LEAF, the highest level that goes left, and how many nodes
    further on the left child is. The right child follows it."""
    counts: np.ndarray
    """(n_nodes, 3): people, events, and events weighted for censoring."""
    estimates: np.ndarray | None = None
    """(n_nodes, 3): the cumulative incidence and its 95% interval, or NaN if follow-up does not
    reach the horizon. Format 1 has only the counts."""

    def children(self, node: int) -> tuple[int, ...]:
        """Return a node's left and right child, or nothing for a leaf."""
        measure, _, ahead = self.splits[node].tolist()
        return () if measure == LEAF else (node + ahead, node + ahead + 1)

    def path(self, root: int, levels: list[int]) -> list[int]:
        """Return the nodes from a root to the leaf of someone with these levels."""
        path = [root]
        while children := self.children(path[-1]):
            measure, highest, _ = self.splits[path[-1]].tolist()
            path.append(children[levels[measure] > highest])
        return path

    def rule(self, node: int, child: int, coding: PredictorCoding) -> str:
        """Word the condition that leads from a node to this child, such as `sbp ≥ 140`."""
        measure, level, ahead = self.splits[node].tolist()
        name, cuts = list(coding.measures.items())[measure]
        return f"{name} {'<' if child == node + ahead else '≥'} {cuts[level]:g}"

    def described(self, nodes: np.ndarray) -> pd.DataFrame:
        """Return the nodes' people `n`, their `events`, and their RATE_COLUMNS."""
        n, events = self.counts[nodes, :2].astype(int).T
        rates = dict(zip(RATE_COLUMNS, self.risks(nodes), strict=True))
        return pd.DataFrame({"n": n, "events": events} | rates)

    def risks(self, nodes: np.ndarray | slice) -> tuple[np.ndarray, ...]:
        """Return the nodes' risks, and the two ends of their 95% intervals."""
        if self.estimates is not None:
            return tuple(self.estimates[nodes].T)
        return risk_with_interval(*self.counts[nodes].T)

    def log_odds(self, nodes: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes' log-odds and their variances. Adding 0.5 keeps both finite."""
        n, events, weighted = self.counts[nodes].T
        others = n - events + 0.5
        return np.log((weighted + 0.5) / others), 1 / (events + 0.5) + 1 / others


def descend(
    splits: np.ndarray, roots: np.ndarray, combinations: np.ndarray, n_levels: np.ndarray
) -> np.ndarray:
    """Return the leaf that each combination of levels reaches from its root."""
    nodes, places = roots.astype(np.int64), place_values(n_levels)
    moving = np.arange(len(nodes))
    while len(moving := moving[splits[nodes[moving], 0] != LEAF]):
        measure, highest, ahead = splits[nodes[moving]].T
        level = combinations[moving] // places[measure] % n_levels[measure]
        nodes[moving] += ahead + (level > highest)
    return nodes


def risk_with_interval(
    n: np.ndarray, events: np.ndarray, weighted_events: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the proportion and its Wilson interval, with their odds corrected for censoring."""
    correction = np.where(events > 0, weighted_events / np.maximum(events, 1), 1)
    shares = (events / n, *wilson(events, n))
    return tuple(correction * share / (correction * share + 1 - share) for share in shares)


@dataclass(frozen=True)
class Forest:
    """The groups' imputers and trees. Every array but the nodes' has an entry for each group."""

    stratum: np.ndarray
    diseases: np.ndarray
    tree_size: np.ndarray
    imputers: Imputers
    nodes: Nodes
    """With the training patients' risks, which run high because the groups were kept for them."""
    validated: Nodes | None = None
    """The same nodes, with the validation patients' risks. Earlier models lack them."""

    @property
    def quoted(self) -> Nodes:
        """Return the nodes whose risks a reader is told."""
        return self.validated or self.nodes

    @cached_property
    def roots(self) -> np.ndarray:
        """Return the position of each group's root among the nodes."""
        return self.tree_size.cumsum() - self.tree_size

    @cached_property
    def _log_odds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.nodes.log_odds(slice(None))

    def memberships(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        """Return two arrays that pair each person with every group that they are in."""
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

    def predictions(self, people: People, n_levels: np.ndarray) -> np.ndarray:
        """Return each person's `combine_leaves` over the trees of their groups."""
        person, group = self.memberships(people)
        combinations = self.imputers.fill(people.levels, person, group, n_levels)
        leaf = descend(self.nodes.splits, self.roots[group], combinations, n_levels)
        log_odds, variance = self._log_odds
        is_known = ~np.isnan(log_odds[leaf])
        person, leaf = person[is_known], leaf[is_known]
        return combine_leaves(len(people), person, log_odds[leaf], variance[leaf])


def holds(sets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return (n_sets, n_groups): whether a set has all the diseases of a group."""
    return sets[:, None] & groups == groups


def combine_leaves(
    n_people: int, person: np.ndarray, log_odds: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Combine the leaves that each person reaches, by SMALLEST_ERROR and by WEIGHTED_MEAN.

    Returns (n_people, 4), which is NaN for someone in no group.
    """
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
