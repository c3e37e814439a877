"""The tables of kept groups and of their trees."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.methods.comorbidity_risk.coding import Coding
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.trees import Nodes
from cohortatlas.results.counts import is_small
from cohortatlas.results.nesting import implications, smallest_cells
from cohortatlas.stats.intervals import RATE_COLUMNS

DRAWN_DEPTH = 3
NAMES = ["outcome", "sex", "age_band", "diseases"]
NODE_COLUMNS = [*NAMES, "node", "parent", "depth", "rule", "n", "events", *RATE_COLUMNS]
RATES = ("n", "events", *RATE_COLUMNS)
COUNTS = (Count("n"), Count("events", of="n", rates=RATE_COLUMNS))
MODEL_SCORES = ("folds", "accuracy", "brier", "lowest_risk", "highest_risk")
SMALLEST_P = 1e-20


def all_groups(sample: Sample, model: Model, confirmation: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Every outcome's groups; `number` is a group's place in its forest."""
    parts = [
        fitted.groups.join([confirmation[name], _ranges(fitted)]).assign(
            outcome=name, number=fitted.groups.index
        )
        for name, fitted in model.outcomes.items()
    ]
    groups = pd.concat(parts, ignore_index=True)
    sets = np.concatenate([fitted.forest.diseases for fitted in model.outcomes.values()])
    implied = implications(sample.people.diseases, len(sample.coding.diseases))
    return groups.assign(smallest_cell=smallest_cells(groups, sets, implied))


def _ranges(model: OutcomeModel) -> pd.DataFrame:
    """Each model's range of predictions, over the leaves that may be shown."""
    nodes, ranges = model.forest.nodes, []
    risk = nodes.risks(slice(None))[0].round(2)
    for root in model.forest.roots:
        shown = list(safe_nodes(nodes, root))
        ranges.append((risk[shown].min(), risk[shown].max()))
    return pd.DataFrame(ranges, columns=["lowest_risk", "highest_risk"], dtype=float)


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


def groups_table(groups: pd.DataFrame) -> Table:
    # An exact p-value would give away the counts of a parent.
    p_below = 10 ** np.ceil(np.log10(groups["p"].clip(SMALLEST_P)))
    rows = groups.round({"accuracy": 2, "brier": 3}).assign(p_below=p_below)
    columns = [*NAMES, *RATES, "p_below", "held_out", "n_diseases", "n_features", *MODEL_SCORES]
    return Table(
        "groups",
        "The kept groups, on training patients whose outcome is known. Rates allow for censoring. "
        "`held_out` repeats the test on everyone else, and accuracy and brier are cross-validated.",
        rows[[*columns, "smallest_cell"]],
        COUNTS,
        (Basis("smallest_cell", (*RATES, *MODEL_SCORES)),),
        # In a small group it is a fraction of n, and so would undo any rounding.
        private=("folds",),
        covers_everyone=False,
        paper="Figure 1 and Appendix S1",
    )


def trees_table(model: Model, groups: pd.DataFrame) -> Table:
    nodes = pd.DataFrame(_example_nodes(model, groups), columns=NODE_COLUMNS)
    return Table(
        "trees",
        f"One tree for each outcome, to a depth of {DRAWN_DEPTH} and without the splits that would "
        "show a small count. The saved model holds every tree in full.",
        nodes.astype(dict.fromkeys(RATE_COLUMNS, float) | {"n": int, "events": int}),
        COUNTS,
        covers_everyone=False,
        paper="Figure 2",
        on_page=False,
    )


def _example_nodes(model: Model, groups: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    """The fullest tree of each outcome. No two share a stratum, so they share no patient."""
    free = groups[~is_small(groups["smallest_cell"].to_numpy())]
    for name, fitted in model.outcomes.items():
        candidates, forest = free[free["outcome"] == name], fitted.forest
        trees = [
            safe_nodes(forest.nodes, forest.roots[g], DRAWN_DEPTH) for g in candidates["number"]
        ]
        if trees:
            best = np.lexsort((candidates["n_diseases"], list(map(len, trees))))[-1]
            group = candidates.iloc[best]
            free = free[(free["sex"] != group["sex"]) | (free["age_band"] != group["age_band"])]
            for row in _node_rows(fitted, trees[best], model.coding):
                yield (*group[NAMES], *row)


def _node_rows(
    model: OutcomeModel, shown: dict[int, int], coding: Coding
) -> Iterator[tuple[object, ...]]:
    nodes, number = model.forest.nodes, {node: place for place, node in enumerate(shown, start=1)}
    origins = {
        child: (number[node], nodes.rule(node, child, coding))
        for node in shown
        for child in nodes.children(node)
    }
    for node, depth in shown.items():
        parent, rule = origins.get(node, (0, "whole group"))
        risks = (risk.item() for risk in nodes.risks(slice(node, node + 1)))
        yield (number[node], parent, depth, rule, *nodes.counts[node, :2].astype(int), *risks)
