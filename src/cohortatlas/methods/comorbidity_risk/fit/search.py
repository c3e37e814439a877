"""Counting every combination of diseases, and testing it against its parents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part, Study
from cohortatlas.methods.comorbidity_risk.coding import (
    UNKNOWN,
    members_by_set,
    positions_in,
    stratum_number,
)
from cohortatlas.methods.comorbidity_risk.fit.follow_up import NOT_KNOWN
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample, draw_sample
from cohortatlas.methods.comorbidity_risk.fit.significance import fisher_greater, log_rank_greater
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings

KEYS = ["band", "sex", "diseases"]
PAIR_COUNTS = ["n", "events", "parent_n", "parent_events"]


def sample_and_search(
    study: Study, settings: GroupSettings
) -> tuple[Sample, dict[str, pd.DataFrame]]:
    """Code the study's people, and search their training rows for groups of raised risk."""
    sample = draw_sample(study, settings)
    return sample, search_groups(sample, settings)


def search_groups(sample: Sample, settings: GroupSettings) -> dict[str, pd.DataFrame]:
    """Return, for each outcome, every group that is large enough to test, and if it is `kept`."""
    found = {}
    for outcome in sample.outcomes:
        rows = sample.rows(outcome, "train")
        pairs = count_pairs(sample, outcome, rows, settings.max_diseases, settings.min_group)
        groups = against_parents(pairs)
        # A group must beat every parent, so it is one hypothesis however many parents it has.
        level = settings.error_rate / max(len(groups), 1)
        groups["p"] = with_log_rank(groups, level, sample, outcome, "train")
        found[outcome] = groups.assign(kept=groups["p"] <= level)
    return found


def against_parents(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return each group's `n`, its largest p-value, and whether its rate tops all its parents'."""
    n, events, parent_n, parent_events = pairs[PAIR_COUNTS].to_numpy().T
    tests = pairs.assign(
        p=fisher_greater(n, events, parent_n, parent_events),
        higher=events * parent_n > parent_events * n,
    )
    summary = tests.groupby(KEYS).agg(n=("n", "first"), p=("p", "max"), higher=("higher", "all"))
    return summary.reset_index()


def with_log_rank(
    groups: pd.DataFrame, level: float, sample: Sample, outcome: str, *parts: Part
) -> np.ndarray:
    """Return the groups' p-values, raising those within the level to the log-rank test's.

    Counts alone would blame a disease whose patients are merely followed for less time, or more.
    """
    p, follow_up = groups["p"].to_numpy(copy=True), sample.outcomes[outcome]
    rows = np.flatnonzero(sample.in_parts(*parts) & (follow_up.status != NOT_KNOWN))
    if len(pd.unique(follow_up.time[rows[~follow_up.event[rows]]])) < 2:
        return p
    strata, theirs = (
        stratum_number(*groups[["band", "sex"]].to_numpy().T),
        sample.people.stratum[rows],
    )
    for stratum in np.unique(strata[p <= level]):
        inside = rows[theirs == stratum]
        inside = inside[np.argsort(follow_up.time[inside])]
        sets, time, event = (
            sample.people.diseases[inside],
            follow_up.time[inside],
            follow_up.event[inside],
        )
        holders = members_by_set(sets)
        for row in np.flatnonzero((strata == stratum) & (p <= level)):
            child = int(groups["diseases"].iloc[row])
            for added in positions_in(child):
                parent = holders(child ^ 1 << added)
                in_child = sets[parent] & child == child
                p[row] = max(p[row], log_rank_greater(time[parent], event[parent], in_child))
    return p


def count_pairs(
    sample: Sample, outcome: str, rows: np.ndarray, max_diseases: int, min_group: int
) -> pd.DataFrame:
    """Return a row for each group and each of its parents, with the PAIR_COUNTS of both.

    Sets of people are bit strings, so a group is an AND and its size a population count.
    """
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
    """Return (n_diseases, n_words) bits that say who has each disease in their set."""
    padded = np.pad(sets, (0, -len(sets) % 64))
    return np.stack([np.packbits(padded & 1 << d != 0) for d in range(n_diseases)]).view(np.uint64)


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
