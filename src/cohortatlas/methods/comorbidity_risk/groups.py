"""Testing each combination of diseases against its parents."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part
from cohortatlas.methods.comorbidity_risk.censoring import log_rank_greater
from cohortatlas.methods.comorbidity_risk.coding import (
    members_by_set,
    positions_in,
    stratum_number,
)
from cohortatlas.methods.comorbidity_risk.fisher import fisher_greater
from cohortatlas.methods.comorbidity_risk.follow_up import NOT_KNOWN
from cohortatlas.methods.comorbidity_risk.pairs import KEYS, PAIR_COUNTS, count_pairs
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings


def search_groups(sample: Sample, settings: GroupSettings) -> dict[str, pd.DataFrame]:
    """For each outcome, every group that is large enough to test, and whether it is `kept`."""
    found = {}
    for outcome in sample.outcomes:
        rows = sample.rows(outcome, "train")
        pairs = count_pairs(sample, outcome, rows, settings.max_diseases, settings.min_group)
        groups = against_parents(pairs)
        # A group must beat every parent, so it is one hypothesis however many parents it has.
        level = settings.error_rate / max(len(groups), 1)
        groups["p"] = allowing_for_follow_up(groups, level, sample, outcome, "train")
        found[outcome] = groups.assign(kept=groups["p"] <= level)
    return found


def against_parents(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each group's `n`, its largest p-value, and whether its rate is above all its parents'."""
    n, events, parent_n, parent_events = pairs[PAIR_COUNTS].to_numpy().T
    tests = pairs.assign(
        p=fisher_greater(n, events, parent_n, parent_events),
        higher=events * parent_n > parent_events * n,
    )
    summary = tests.groupby(KEYS).agg(n=("n", "first"), p=("p", "max"), higher=("higher", "all"))
    return summary.reset_index()


def allowing_for_follow_up(
    groups: pd.DataFrame, level: float, sample: Sample, outcome: str, *parts: Part
) -> np.ndarray:
    """The groups' p-values, with those within the level raised to the log-rank test's.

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
