"""Counting every combination of diseases beside each of its parents.

Sets of people are bit strings, so a group is an AND and its size a population count.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import (
    UNKNOWN,
    positions_in,
)
from cohortatlas.methods.comorbidity_risk.sample import Sample

KEYS = ["band", "sex", "diseases"]
PAIR_COUNTS = ["n", "events", "parent_n", "parent_events"]


def count_pairs(
    sample: Sample, outcome: str, rows: np.ndarray, max_diseases: int, min_group: int
) -> pd.DataFrame:
    """A row for each group and each of its parents, with the PAIR_COUNTS of both."""
    people, causes = sample.people.take(rows), sample.outcomes[outcome].causes[rows]
    n_diseases, strata = len(sample.coding.diseases), people.stratum
    blocks = [np.empty((0, len(KEYS) + len(PAIR_COUNTS)), np.int64)]
    for stratum in np.unique(strata[people.sex != UNKNOWN]):
        inside = np.flatnonzero(strata == stratum)
        has, had_event = (_bits(sets[inside], n_diseases) for sets in (people.diseases, causes))
        pairs = np.concatenate(list(_walk(has, had_event, len(inside), max_diseases, min_group)))
        where = [people.band[inside[0]], people.sex[inside[0]]]
        blocks.append(np.hstack([np.tile(where, (len(pairs), 1)), pairs]))
    return pd.DataFrame(np.concatenate(blocks), columns=KEYS + PAIR_COUNTS)


def _walk(
    has: np.ndarray, had_event: np.ndarray, n_people: int, max_diseases: int, min_group: int
) -> Iterator[np.ndarray]:
    singles = 1 << np.arange(len(has))
    waiting = [(0, np.full(has.shape[1], ~np.uint64(0)), n_people)]
    while waiting:
        parent, members, parent_n = waiting.pop()
        n = _count(has & members)
        added = np.flatnonzero((n >= min_group) & (singles & parent == 0))
        # Both sides count events of the parent's diseases; counting those of the added one would
        # favour the child by construction. The stratum has none, so there both count the child's.
        own = positions_in(parent)
        counted = members & (np.bitwise_or.reduce(had_event[own]) if own else had_event[added])
        counts = (n[added], _count(has[added] & counted), parent_n, _count(counted))
        yield np.column_stack(np.broadcast_arrays(parent | singles[added], *counts))
        if len(own) + 1 < max_diseases:
            later = added[singles[added] > parent]
            waiting += [(parent | int(singles[d]), members & has[d], n[d]) for d in later]


def _bits(sets: np.ndarray, n_diseases: int) -> np.ndarray:
    """(n_diseases, n_words): who has each disease in their set."""
    padded = np.pad(sets, (0, -len(sets) % 64))
    return np.stack([np.packbits(padded & 1 << d != 0) for d in range(n_diseases)]).view(np.uint64)


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
