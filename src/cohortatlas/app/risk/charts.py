"""Where the dashboard's marks go. Positions are shares of a chart's width and height."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding

MAX_MARKS = 2_000
NODES_IN_COLUMN = 8
LINE, BOX_SPACING = 15, 10
"""In pixels."""


def bars(groups: pd.DataFrame, coding: PredictorCoding) -> dict[str, Any]:
    """Count the groups of each age band, for each sex."""
    counts = groups.value_counts(["age_band", "sex"])
    rows = {
        band: [counts.get((band, sex), 0) for sex in coding.sexes] for band in coding.band_names
    }
    return {"rows": rows, "longest": counts.max()}


def scatter(groups: pd.DataFrame, coding: PredictorCoding) -> dict[str, Any]:
    """Place the largest groups by rate and size, with size on a logarithmic axis."""
    groups = groups.nlargest(MAX_MARKS, "n")
    low, high = np.log10([groups["n"].min() / 1.5, groups["n"].max() * 1.5])
    steps = [1] if high - low > 3 else [1, 2, 5]
    sizes = [step * 10**power for power, step in product(range(9), steps)]
    rates = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, np.fmax(groups["rate"].max(), 0.001))
    marks = groups.assign(
        x=(np.log10(groups["n"]) - low) / (high - low),
        y=groups["rate"] / rates[-1],
        series=groups["sex"].map(coding.sexes.index),
    )
    across = {size: (np.log10(size) - low) / (high - low) for size in sizes}
    return {
        "marks": list(marks.dropna(subset="rate").itertuples()),
        "across": {size: x for size, x in across.items() if 0 <= x <= 1},
        "up": {f"{100 * rate:g}%": rate / rates[-1] for rate in rates},
    }


def graph(groups: pd.DataFrame, chosen: int, coding: PredictorCoding) -> dict[str, Any]:
    """Place the chosen set's largest ancestors and descendants, a column for each size of set.

    Every group descends from 0, the empty set.
    """
    shared = groups["set"] & chosen
    relatives = groups[(shared == chosen) | (shared == groups["set"])]
    ranked = relatives.assign(is_chosen=relatives["set"] == chosen).sort_values(
        "n", ascending=False
    )
    shown = ranked.groupby("n_diseases").head(NODES_IN_COLUMN)
    shown = shown.sort_values(["n_diseases", "diseases"])
    columns = shown.groupby("n_diseases")
    shown = shown.assign(
        x=columns.ngroup(),
        y=(columns.cumcount() + 0.5) / columns["n"].transform("size"),
        height=3 * LINE + LINE * shown["n_diseases"],
        names=shown["set"].map(coding.names_in),
    )
    nodes = {node.set: node for node in shown.itertuples()}
    edges = []
    for child in nodes:
        above = [other for other in nodes if other != child and other & child == other]
        nearest = [a for a in above if not any(a != b and a & b == a for b in above)]
        edges += [(nodes[parent], nodes[child]) for parent in nearest]
    height = (shown["height"] + BOX_SPACING).groupby(shown["x"]).sum().max()
    return {
        "nodes": list(nodes.values()),
        "edges": edges,
        "columns": columns.ngroups,
        "height": height,
    }
