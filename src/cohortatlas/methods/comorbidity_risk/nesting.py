"""Disclosure control for counts that nest.

A group lies inside its parents and a node inside its tree, so subtracting published counts gives
those of other sets of people. None of these may be small either.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import positions_in
from cohortatlas.methods.comorbidity_risk.trees import Nodes
from cohortatlas.results.disclosure import is_small
from cohortatlas.results.findings import Table

SMALLEST_CELL = (
    "`smallest_cell` is the fewest people whom a row sets apart, alone or by subtraction from other "
    "rows; where that is small, the row's numbers are withheld."
)
Published = dict[int, np.ndarray]
"""People and events of the groups published so far in one stratum, by their diseases."""


def guarded(table: Table, differences: np.ndarray) -> Table:
    """Withholds the table's last count also where its difference from another row's is small."""
    if not is_small(differences).any():
        return table
    column, last = "smallest_cell", table.counts[-1]
    smallest = np.where(is_small(differences), differences, table.rows[last.column])
    counts = [replace(count, derived=(*count.derived, column)) for count in table.counts]
    return replace(
        table,
        caption=f"{table.caption} {SMALLEST_CELL}",
        rows=table.rows.assign(**{column: smallest}),
        counts=(
            *counts,
            replace(last, column=column, of=None, derived=(last.column, *last.derived)),
        ),
    )


def implications(sets: np.ndarray, n_diseases: int) -> list[int]:
    """For each disease, the set that all its patients have, as dementia goes with one of its kinds."""
    distinct = pd.unique(sets)
    return [int(np.bitwise_and.reduce(distinct[distinct >> d & 1 == 1])) for d in range(n_diseases)]


def smallest_cells(groups: pd.DataFrame, sets: np.ndarray, implied: list[int]) -> np.ndarray:
    """For each group, the fewest people, above none, whom publishing it would let a reader count.

    Simpler groups go first, and one whose answer is small is taken to be withheld.
    """
    smallest = np.zeros(len(groups), np.int64)
    counts = groups[["n", "events"]].to_numpy(np.int64)
    outcomes, strata = groups["outcome"].tolist(), groups[["sex", "age_band"]].to_numpy().tolist()
    published: dict[tuple[str, ...], dict[str, Published]] = defaultdict(dict)
    held = np.array([reduce(or_, (implied[d] for d in positions_in(s))) for s in sets], np.int64)
    for row in np.lexsort((np.bitwise_count(sets), np.bitwise_count(held))):
        in_stratum, diseases = published[tuple(strata[row])], int(sets[row])
        own = in_stratum.setdefault(outcomes[row], {})
        cells = [_sides(counts[row])]
        for others in in_stratum.values():
            cells += map(_sides, _differences(diseases, counts[row], others, others is own))
            if held[row] != diseases:
                cells += [_sides(c - counts[row]) for g, c in others.items() if not g & ~held[row]]
        people = np.abs(np.concatenate(cells))
        smallest[row] = people[people > 0].min()
        if not is_small(smallest[row]):
            own[diseases] = counts[row]
    return smallest


def _sides(cell: np.ndarray) -> np.ndarray:
    return np.array([*cell, cell[0] - cell[1]])


def _subsets(diseases: int) -> list[int]:
    subsets = [0]
    for position in positions_in(diseases):
        subsets += [subset | 1 << position for subset in subsets]
    return subsets


def _differences(
    diseases: int, counts: np.ndarray, published: Published, same_outcome: bool
) -> Iterator[np.ndarray]:
    """An ancestor without this group, and its members with none of the further diseases."""
    for ancestor in filter(published.__contains__, _subsets(diseases)):
        yield published[ancestor] - counts
        between = [ancestor | extra for extra in _subsets(diseases & ~ancestor)][:-1]
        if same_outcome and all(group in published for group in between):
            signed = (published[g] * (-1) ** (diseases ^ g).bit_count() for g in between)
            yield sum(signed, counts)


def safe_nodes(nodes: Nodes, root: int, max_depth: float = np.inf) -> dict[int, int]:
    """The nodes that may be shown, with their depths. A split is shown whole or not at all, so
    that no difference between nodes is small."""
    shown, waiting = {}, [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        shown[node] = depth
        children = list(nodes.children(node))
        n, events = nodes.counts[children, :2].T
        if depth < max_depth and not is_small(np.r_[events, n - events]).any():
            waiting += [(child, depth + 1) for child in reversed(children)]
    return shown
