"""The tables of the tree, its features and its plots."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Count, Table
from cohortatlas.describe.maps import binned_map, map_table
from cohortatlas.methods.guided_tree.features import read_features
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.outline import rule
from cohortatlas.methods.guided_tree.steering import View
from cohortatlas.methods.guided_tree.training import Training, class_positions
from cohortatlas.results.counts import SMALLEST_COUNT
from cohortatlas.results.overlap import few_set_apart, numbered, people_in
from cohortatlas.stats.intervals import RATE_COLUMNS, design_effect, with_rates

COMMONEST = 3
LEFT_OUT = "(left out)"
LEAF_COLUMNS = ("predicted", "purity_low", "purity_high")


def tree_tables(
    nodes: pd.DataFrame, model: Model, training: Training, stability: pd.DataFrame
) -> Iterator[Table]:
    # A clinician may split off a handful of patients, whose class would be told by their node's.
    patients = Count("patients", derived=LEAF_COLUMNS, entangled=True)
    by_class = [Count(f"patients: {name}", entangled=True) for name in model.class_names]
    is_leaf = nodes["feature"].isna()
    rules = [rule(model, node.address, training) for node in model.nodes if not node.question]
    yield Table(
        "rules",
        "The tree as rules; exactly one applies to each patient. Purity is the predicted class's "
        "share of training patients when classes weigh the same.",
        nodes[is_leaf].assign(rule=rules)[["node", "rule", *LEAF_COLUMNS, "purity", "patients"]],
        (patients,),
        private=("purity",),
    )
    splits = nodes.loc[~is_leaf, ["node", "level", "feature", "question", "decided_by"]]
    yield Table(
        "splits",
        "The share of resamples of a node's training patients in which its feature is the guide's "
        "first proposal, and in which it is among the proposals.",
        splits.join(stability, on="node"),
    )
    levels: dict[str, dict[int, None]] = {}
    for split in splits.sort_values("level", kind="stable").itertuples():
        levels.setdefault(split.feature, {})[split.level] = None
    yield Table(
        "features_by_level",
        "The features that the tree asks about, and at which levels; the root is level 1.",
        training.features.loc[list(levels), ["label"]]
        .assign(levels=[", ".join(map(str, found)) for found in levels.values()])
        .reset_index(names="feature"),
        paper="Table 7",
    )
    yield Table(
        "nodes",
        "Each node's training patients, its no side before its yes side.",
        nodes,
        (patients, *by_class),
        private=("purity",),
        on_page=False,
    )
    screened = training.features.loc[training.axes, ["label", "gain"]].round(3)
    caption = "The screened features, with their entropy gain in bits."
    yield Table("screening", caption, screened.reset_index(names="feature"), on_page=False)


def presence_table(study: Study, training: Training, group: str) -> Table:
    """Of all patients, as in the paper. Exact training counts would undo the tree's rounding."""
    features = _commonest(training)
    classes = class_positions(study.cohort, group, training.class_names)
    values = (
        read_features(training.coding, study.cohort, features) if features else np.empty((0, 0))
    )
    # Patients of no learned class get rows too, or subtraction from the study's size would count them.
    # If they are few, the counts are rounded instead.
    people = numbered(study.cohort.identity["person"])
    has_rest = people_in(classes < 0, people) >= SMALLEST_COUNT
    named = dict(enumerate(training.class_names)) | ({-1: LEFT_OUT} if has_rest else {})
    by_class = [classes == position for position in named]
    known = [rows & np.isfinite(column) for column in values.T for rows in by_class]
    present = [rows & (column == 1) for column in values.T for rows in by_class]
    # Categories of one column add up to a class, and other analyses may give the features' totals.
    listed = np.any(by_class, axis=0)
    totals = [listed, *(listed & (column == 1) for column in values.T)]
    few = few_set_apart([*totals, *known, *present], people)
    keys = pd.MultiIndex.from_product([features, list(named.values())], names=["feature", "class"])
    frame = keys.to_frame(index=False)
    frame.insert(1, "label", frame["feature"].map(training.features["label"]))
    frame["n"], frame["patients"] = (
        np.fromiter(map(np.sum, sets), int) for sets in (known, present)
    )
    frame["behind_n"], frame["behind_patients"] = np.split(few[len(totals) :], 2)
    effects = [
        design_effect(has[rows], people[rows]) for rows, has in zip(known, present, strict=True)
    ]
    return Table(
        "presence",
        "How many patients of each class have the commonest features.",
        with_rates(frame, "patients", effects),
        (
            Count("n", people="behind_n"),
            Count("patients", of="n", rates=RATE_COLUMNS, people="behind_patients"),
        ),
        on_page=False,
    )


def _commonest(training: Training) -> list[str]:
    """Screened yes/no features without gaps: a few of each code system, or else a few columns."""
    screened = training.features.loc[training.axes]
    screened = screened.assign(rate=training.matrix @ training.weights[training.classes])
    screened = screened[screened["is_yes_no"]].dropna().sort_values("rate", ascending=False)
    codes = screened[screened["kind"] == "code"]
    if codes.empty:
        return screened.index[: 2 * COMMONEST].tolist()
    by_system = codes.groupby([code.partition(":")[0] for code in codes.index], sort=False)
    return [code for _, system in by_system for code in system.index[:COMMONEST]]


def star_tables(views: dict[int, View], names: list[str], training: Training) -> Iterator[Table]:
    axes, cells, people = [], [], numbered(training.cohort.identity["person"])
    for number, view in views.items():
        along = dict(zip(("separation_x", "separation_y"), view.separation, strict=True))
        axes.append(view.axes.assign(node=number, **along).round(3))
        classes = pd.Index(names).get_indexer(view.points["class"])
        binned = binned_map(view.points[["x", "y"]].to_numpy(), people[view.rows], classes)
        binned["class"] = [names[position] for position in binned.pop("cluster")]
        cells.append(binned.assign(node=number))
    caption = "The star-coordinates axes of the root and of each split node."
    yield Table("star_axes", caption, pd.concat(axes, ignore_index=True), on_page=False)
    caption = "Cells of the star-coordinates plots, with their commonest class."
    yield map_table("star_cells", caption, pd.concat(cells, ignore_index=True))
