"""Counts that nest: groups of diseases, held as bits, in their parents, and the steps of a curve.

Subtracting published counts gives those of other sets of people, which may not be small either.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.results.counts import fewest, is_small

Published = dict[int, np.ndarray]
"""People and events of the groups published so far in one stratum, by their diseases."""


def few_in_steps(steps: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each row of falling counts, the fewest people in it or since the last published row."""
    few, published = np.zeros(len(steps), int), totals
    for row, counts in enumerate(steps):
        few[row] = fewest([counts, published - counts])
        if not is_small(few[row]):
            published = counts
    return few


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
    held = np.zeros_like(sets)
    for disease, implication in enumerate(implied):
        held |= (sets >> disease & 1) * implication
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
    for position in range(diseases.bit_length()):
        if diseases >> position & 1:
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
