"""The tables of kept groups and of their trees.

The sample has one row for each person, so every count here is its own number of people.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Count, Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import named
from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.search import COMPARISON
from cohortatlas.methods.comorbidity_risk.forest import LEAF, Forest, Nodes
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.report.names import HELD_OUT
from cohortatlas.stats.intervals import RATE_COLUMNS

DRAWN_DEPTH = 3
NAMES = ["outcome", "sex", "age_band", "diseases"]
RATES = ["n", "events", *RATE_COLUMNS]
NODE_COLUMNS = [*NAMES, "node", "parent", "depth", "rule", *RATES, "_others", "_group_n"]
MODEL_SCORES = ["n_features", "folds", "accuracy", "brier", "lowest_risk", "highest_risk"]
SMALLEST_P = 1e-20


def all_groups(model: Model, confirmation: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return every outcome's kept groups. `number` is a group's place in its forest."""
    parts = [
        fitted.groups.join([confirmation[name], _extreme_leaves(fitted.forest)]).assign(
            outcome=name, number=fitted.groups.index
        )
        for name, fitted in model.outcomes.items()
    ]
    groups = pd.concat(parts, ignore_index=True)
    others = groups["n"] - groups["events"]
    # A model's accuracy is close to a function of its group's rate.
    return groups.assign(_others=others, _people_scored=np.minimum(groups["events"], others))


def _extreme_leaves(forest: Forest) -> pd.DataFrame:
    """Return the risk and the counts of each tree's lowest leaf and of its highest."""
    nodes, columns = forest.nodes, {}
    risk = nodes.risks(slice(None))[0]
    tree = np.arange(len(forest.tree_size)).repeat(forest.tree_size)
    leaves = np.flatnonzero(nodes.splits[:, 0] == LEAF)
    by_tree = pd.Series(risk[leaves], leaves).groupby(tree[leaves])
    for end, found in (("lowest", by_tree.idxmin()), ("highest", by_tree.idxmax())):
        leaf = found.to_numpy(int)
        n, events = nodes.counts[leaf, :2].T
        columns[f"{end}_risk"] = risk[leaf]
        columns |= {f"_{end}_n": n, f"_{end}_events": events, f"_{end}_others": n - events}
    return pd.DataFrame(columns)


def _counts(n: str, events: str, others: str, *rates: str) -> tuple[Count, Count]:
    return Count(n, n), Count(events, events, n, others, rates)


def groups_table(groups: pd.DataFrame) -> Table:
    """Return the table of the rows from `all_groups`."""
    rows = groups.assign(p_below=10 ** np.ceil(np.log10(groups["p"].clip(SMALLEST_P))))
    rest = rows["comparator_n"] - rows["comparator_events"]
    fewest = np.minimum(rows["_people_scored"], np.minimum(rows["comparator_events"], rest))
    rows = rows.assign(
        _comparator_others=rest,
        _fewest=fewest,
        _held_out_others=rows["held_out_n"] - rows["held_out_events"],
        _spread=1.0,
    )
    columns = [
        *NAMES,
        *RATES,
        "comparator",
        *COMPARISON,
        "p",
        "p_below",
        "held_out",
        *HELD_OUT,
        "n_diseases",
        *MODEL_SCORES,
    ]
    return Table(
        "groups",
        "The kept groups, on training patients, beside the rest of the parent that each differs from "
        "least. A rate is the risk at the horizon. Ratios are of hazards, or of odds without times, "
        "and the adjusted one compares people of the same age. `held_out` repeats the test and the "
        "risk on everyone else, and accuracy and brier are cross-validated.",
        rows[[*columns, *rows.filter(regex="^_")]],
        (
            *_counts("n", "events", "_others", *RATE_COLUMNS),
            *_counts(*COMPARISON[:2], "_comparator_others", *COMPARISON[2:5]),
            *_counts(*HELD_OUT[:2], "_held_out_others", *HELD_OUT[2:]),
            *_counts("_lowest_n", "_lowest_events", "_lowest_others", "lowest_risk"),
            *_counts("_highest_n", "_highest_events", "_highest_others", "highest_risk"),
        ),
        (
            Estimate(("accuracy", "brier"), "_people_scored"),
            Estimate(tuple(COMPARISON[5:]), "_fewest", "_spread"),
        ),
        # A row names a sex and a combination of diseases that all its members have.
        rows_rest_on="n",
        # Both are functions of the exact counts.
        private=("p", "folds"),
        paper="Figure 1 and Appendix S1",
    )


def untested_table(
    searched: dict[str, pd.DataFrame], coding: PredictorCoding, min_group: int
) -> Table:
    """Return the groups that could not be tested although each of their parents is large enough."""
    parts = []
    for name, groups in searched.items():
        own = groups[groups["p"].isna()]
        reason = np.where(own["n"] < min_group, "too few patients", "nobody to compare with")
        parts.append(coding.named_groups(own).assign(outcome=name, n=own["n"], reason=reason))
    return Table(
        "untested",
        f"Groups that were not tested, which says nothing of their risk: those of under {min_group} "
        "training patients, and those that make up the whole of a parent. Groups within a small "
        "one were not tested either.",
        pd.concat(parts, ignore_index=True)[[*NAMES, "n", "reason"]].astype({"reason": "str"}),
        (Count("n", "n"),),
        rows_rest_on="n",
        on_page=False,
    )


def trees_table(model: Model, groups: pd.DataFrame, labels: Labels) -> Table:
    """Return the top of one tree for each outcome: the fullest, and then that with most events."""
    rows = []
    for name, candidates in groups.groupby("outcome", sort=False):
        forest = model.outcomes[name].forest
        sizes = [len(_top(forest.nodes, root)) for root in forest.roots[candidates["number"]]]
        group = candidates.iloc[np.lexsort((candidates["events"], sizes))[-1]]
        nodes = _node_rows(model, forest.nodes, forest.roots[group["number"]], labels)
        rows += [(*group[NAMES], *node, group["n"]) for node in nodes]
    return Table(
        "trees",
        f"One tree for each outcome, to a depth of {DRAWN_DEPTH}. The saved model holds every tree "
        "in full.",
        pd.DataFrame(rows, columns=NODE_COLUMNS),
        _counts("n", "events", "_others", *RATE_COLUMNS),
        rows_rest_on="_group_n",
        paper="Figure 2",
        on_page=False,
    )


def _top(nodes: Nodes, node: int, depth: int = 0) -> dict[int, int]:
    """Return the depth of each node down to DRAWN_DEPTH, parents first and left before right."""
    found = {node: depth}
    for child in nodes.children(node) if depth < DRAWN_DEPTH else ():
        found |= _top(nodes, child, depth + 1)
    return found


def _node_rows(
    model: Model, nodes: Nodes, root: int, labels: Labels
) -> Iterator[tuple[object, ...]]:
    depths, origins = _top(nodes, root), {root: (0, "whole group")}
    holders = list(map(labels.holders_of_column, model.coding.measures))
    for number, (node, depth) in enumerate(depths.items(), start=1):
        for child in nodes.children(node):
            rule = nodes.rule(node, child, model.coding)
            origins[child] = number, named(rule, holders[nodes.splits[node, 0]])
        parent, rule = origins[node]
        n, events = nodes.counts[node, :2].astype(int)
        risks = (risk.item() for risk in nodes.risks(slice(node, node + 1)))
        yield number, parent, depth, rule, n, events, *risks, n - events
