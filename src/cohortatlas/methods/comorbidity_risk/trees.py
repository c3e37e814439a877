"""Gini trees grown on count tables, at a cost that does not depend on the number of people."""

from dataclasses import dataclass

import numba
import numpy as np

from cohortatlas.methods.comorbidity_risk.coding import Coding
from cohortatlas.methods.comorbidity_risk.follow_up import risk_with_interval
from cohortatlas.methods.comorbidity_risk.imputation import place_values

LEAF = -1


@dataclass(frozen=True)
class Nodes:
    """The nodes of any number of trees."""

    splits: np.ndarray
    """(n_nodes, 3): the measure or LEAF, the highest level that goes left, and how many nodes
    further on the left child is. The right child follows it."""
    counts: np.ndarray
    """(n_nodes, 3): people, events, and events weighted for censoring."""

    def children(self, node: int) -> tuple[int, ...]:
        measure, _, ahead = self.splits[node].tolist()
        return () if measure == LEAF else (node + ahead, node + ahead + 1)

    def path(self, root: int, levels: list[int]) -> list[int]:
        """The nodes from a root to the leaf of someone with these levels."""
        path = [root]
        while children := self.children(path[-1]):
            measure, highest, _ = self.splits[path[-1]].tolist()
            path.append(children[levels[measure] > highest])
        return path

    def rule(self, node: int, child: int, coding: Coding) -> str:
        """In words, who goes from a node to this child."""
        measure, level, ahead = self.splits[node].tolist()
        name, cuts = list(coding.measures.items())[measure]
        return f"{name} {'<' if child == node + ahead else '≥'} {cuts[level]:g}"

    def risks(self, nodes: np.ndarray | slice) -> tuple[np.ndarray, ...]:
        """The risk, and the ends of its interval."""
        return risk_with_interval(*self.counts[nodes].T)

    def log_odds(self, nodes: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """With their variance. Half a person on each side keeps both finite."""
        n, events, weighted = self.counts[nodes].T
        others = n - events + 0.5
        return np.log((weighted + 0.5) / others), 1 / (events + 0.5) + 1 / others

    def leaves(
        self, roots: np.ndarray, combinations: np.ndarray, n_levels: np.ndarray
    ) -> np.ndarray:
        return _descend(self.splits, roots, combinations, place_values(n_levels), n_levels)


def grow_trees(
    levels: np.ndarray, counts: np.ndarray, allowed: np.ndarray, min_leaf: int
) -> tuple[Nodes, np.ndarray, np.ndarray]:
    """A tree for each table: all nodes, each tree's root, and each table's leaf for each cell.

    `levels` is (n_cells, n_measures), `counts` (n_tables, n_cells, 3) and `allowed`
    (n_tables, n_measures).
    """
    most_leaves = np.clip(counts[:, :, 0].sum(axis=1) // min_leaf, 1, len(levels))
    room, width = int(2 * most_leaves.sum()), int(levels.max(initial=0)) + 1
    splits, totals, roots, leaves, used = _grow(levels, counts, allowed, min_leaf, room, width)
    return Nodes(splits[:used], totals[:used]), roots, leaves


@numba.njit(cache=True)
def _grow(
    levels: np.ndarray,
    counts: np.ndarray,
    allowed: np.ndarray,
    min_leaf: int,
    room: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    n_tables, n_cells = counts.shape[:2]
    splits, totals = np.zeros((room, 3), np.int64), np.zeros((room, 3))
    roots, leaves = np.empty(n_tables, np.int64), np.empty((n_tables, n_cells), np.int64)
    # A node owns a run of `cells`, which is partitioned in place as the tree grows.
    cells, runs = np.arange(n_cells), np.empty((room, 2), np.int64)
    histogram, node, used = np.empty((levels.shape[1], width, 2)), 0, 0
    for table in range(n_tables):
        roots[table], runs[used, 0], runs[used, 1] = used, 0, n_cells
        used += 1
        while node < used:
            start, stop = runs[node, 0], runs[node, 1]
            n = events = weighted = 0.0
            for cell in cells[start:stop]:
                leaves[table, cell] = node
                n += counts[table, cell, 0]
                events += counts[table, cell, 1]
                weighted += counts[table, cell, 2]
            totals[node, 0], totals[node, 1], totals[node, 2] = n, events, weighted
            best, splits[node, 0] = 1e-12, LEAF
            may_split = n >= 2 * min_leaf and stop - start > 1
            if may_split:
                _tally(levels, counts[table], cells[start:stop], histogram)
            for measure in range(levels.shape[1] if may_split else 0):
                if allowed[table, measure]:
                    gain, level = _best_cut(histogram[measure], n, events, min_leaf)
                    if gain > best:
                        best, splits[node, 0], splits[node, 1] = gain, measure, level
            if splits[node, 0] != LEAF:
                middle = start
                for at in range(start, stop):
                    if levels[cells[at], splits[node, 0]] <= splits[node, 1]:
                        cells[at], cells[middle] = cells[middle], cells[at]
                        middle += 1
                runs[used, 0], runs[used, 1] = start, middle
                runs[used + 1, 0], runs[used + 1, 1] = middle, stop
                splits[node, 2] = used - node
                used += 2
            node += 1
    return splits, totals, roots, leaves, used


@numba.njit(cache=True, inline="always")
def _tally(
    levels: np.ndarray, counts: np.ndarray, cells: np.ndarray, histogram: np.ndarray
) -> None:
    """Fills (n_measures, n_levels, 2) with the people and the events of these cells."""
    histogram.fill(0)
    for cell in cells:
        n, events = counts[cell, 0], counts[cell, 1]
        for measure in range(levels.shape[1]):
            level = np.uint64(levels[cell, measure])  # unsigned indices are faster
            histogram[measure, level, 0] += n
            histogram[measure, level, 1] += events


@numba.njit(cache=True, inline="always")
def _best_cut(histogram: np.ndarray, n: float, events: float, min_leaf: int) -> tuple[float, int]:
    """The fall in Gini impurity, up to a factor, and the highest level on the left."""
    best, cut, previous, left_n, left_events = 0.0, 0, 0, 0.0, 0.0
    for level in range(len(histogram)):
        if histogram[level, 0] > 0:
            if min(left_n, n - left_n) >= min_leaf:
                gain = (left_events * n - events * left_n) ** 2 / (left_n * (n - left_n) * n)
                if gain > best:
                    best, cut = gain, (previous + level) // 2
            previous = level
            left_n, left_events = left_n + histogram[level, 0], left_events + histogram[level, 1]
    return best, cut


@numba.njit(cache=True)
def _descend(
    splits: np.ndarray,
    roots: np.ndarray,
    combinations: np.ndarray,
    places: np.ndarray,
    n_levels: np.ndarray,
) -> np.ndarray:
    leaves = np.empty(len(roots), np.int64)
    for at in range(len(roots)):
        node = roots[at]
        while splits[node, 0] != LEAF:
            measure = splits[node, 0]
            level = combinations[at] // places[measure] % n_levels[measure]
            node += splits[node, 2] + (level > splits[node, 1])
        leaves[at] = node
    return leaves
