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
from cohortatlas.methods.comorbidity_risk.report.evaluation import HeldOut
from cohortatlas.methods.comorbidity_risk.report.names import HELD_OUT
from cohortatlas.stats.intervals import RATE_COLUMNS

DRAWN_DEPTH = 3
NAMES = ["outcome", "sex", "age_band", "diseases"]
RATES = ["n", "events", *RATE_COLUMNS]
NODE_COLUMNS = [*NAMES, "node", "parent", "depth", "rule", *RATES, *HELD_OUT, "_group_n"]
MODEL_SCORES = ["n_features", "folds", "accuracy", "brier", "lowest_risk", "highest_risk"]
SMALLEST_P = 1e-20


def all_groups(model: Model, confirmation: dict[str, HeldOut]) -> pd.DataFrame:
    """Return every outcome's kept groups. `number` is a group's place in its forest."""
    parts = [
        fitted.groups.join(_held_out(fitted.forest, confirmation[name])).assign(
            outcome=name, number=fitted.groups.index
        )
        for name, fitted in model.outcomes.items()
    ]
    groups = pd.concat(parts, ignore_index=True)
    others = groups["n"] - groups["events"]
    # A model's accuracy is close to a function of its group's rate.
    return groups.assign(_others=others, _people_scored=np.minimum(groups["events"], others))


def _held_out(forest: Forest, held_out: HeldOut) -> pd.DataFrame:
    """Return each group's held-out results, and those of the leaves that were extreme in training."""
    found = held_out.nodes.described(forest.roots).set_axis(HELD_OUT, axis=1)
    found["held_out"] = pd.array(held_out.verdicts, "str")
    tree = np.arange(len(forest.tree_size)).repeat(forest.tree_size)
    leaves = np.flatnonzero(forest.nodes.splits[:, 0] == LEAF)
    risk = pd.Series(forest.nodes.risks(leaves)[0], leaves)
    for end, sign in (("lowest", -1), ("highest", 1)):
        extreme = (sign * risk).fillna(-np.inf).groupby(tree[leaves]).idxmax()
        leaf = held_out.nodes.described(extreme.to_numpy(int))
        found[[f"{end}_risk", f"_{end}_n", f"_{end}_events"]] = leaf[["rate", "n", "events"]]
        found[f"_{end}_others"] = leaf["n"] - leaf["events"]
    return found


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
        "The kept groups, beside the rest of the parent that each differs from least. Quote "
        "`held_out_rate`, the risk at the horizon in validation and test patients: the training "
        "patients' `rate` and ratios run high, as the groups were kept for them. A risk is blank if "
        "nobody reached the horizon. Ratios are of hazards, or of odds without times; the adjusted "
        "one compares people of the same age. The lowest and highest risks are held-out ones, and "
        "accuracy and brier are cross-validated.",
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


def trees_table(
    model: Model, groups: pd.DataFrame, confirmation: dict[str, HeldOut], labels: Labels
) -> Table:
    """Return the top of one tree for each outcome: the fullest, and then that with most events."""
    rows = []
    for name, candidates in groups.groupby("outcome", sort=False):
        forest, held_out = model.outcomes[name].forest, confirmation[name].nodes
        sizes = [len(_top(forest.nodes, root)) for root in forest.roots[candidates["number"]]]
        group = candidates.iloc[np.lexsort((candidates["events"], sizes))[-1]]
        nodes = _node_rows(model, forest.nodes, held_out, forest.roots[group["number"]], labels)
        rows += [(*group[NAMES], *node, group["n"]) for node in nodes]
    frame = pd.DataFrame(rows, columns=NODE_COLUMNS)
    return Table(
        "trees",
        f"One tree for each outcome, to a depth of {DRAWN_DEPTH}, in the training patients who "
        "shaped it and in held-out ones. The saved model holds every tree in full.",
        frame.assign(
            _others=frame["n"] - frame["events"],
            _held_out_others=frame["held_out_n"] - frame["held_out_events"],
        ),
        (
            *_counts("n", "events", "_others", *RATE_COLUMNS),
            *_counts(*HELD_OUT[:2], "_held_out_others", *HELD_OUT[2:]),
        ),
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
    model: Model, nodes: Nodes, held_out: Nodes, root: int, labels: Labels
) -> Iterator[tuple[object, ...]]:
    depths, origins = _top(nodes, root), {root: (0, "whole group")}
    holders = list(map(labels.holders_of_column, model.coding.measures))
    seen, unseen = (own.described(np.array([*depths])).astype(object) for own in (nodes, held_out))
    for number, (node, depth) in enumerate(depths.items(), start=1):
        for child in nodes.children(node):
            rule = nodes.rule(node, child, model.coding)
            origins[child] = number, named(rule, holders[nodes.splits[node, 0]])
        parent, rule = origins[node]
        yield number, parent, depth, rule, *seen.iloc[number - 1], *unseen.iloc[number - 1]
