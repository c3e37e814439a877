"""A node's star-coordinates plot, in a square whose centre is 0, 0."""

from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.frame import dots, spread_ties
from cohortatlas.methods.guided_tree.steering import View

HALF = 500
RADIUS = 410
NAMED = 10


def star(view: View, class_names: list[str]) -> dict[str, Any]:
    """Lay out a node's plot. The longest axes, and the guide's, are named in the margins."""
    points = view.points[["x", "y"]].to_numpy() * [1, -1]
    reach = np.quantile(np.abs(points).max(axis=1), 0.99) or 1
    pixels = np.rint(spread_ties(points * RADIUS / reach, points, np.random.default_rng(0)))
    clouds = dots(pixels, pd.Index(class_names).get_indexer(view.points["class"]))
    scale = (
        0.95 * RADIUS / (np.hypot(view.axes["x"], view.axes["y"]).to_numpy().max(initial=0) or 1)
    )
    axes = view.axes.assign(x=view.axes["x"] * scale, y=-view.axes["y"] * scale)
    axes["rank"] = axes.index + 1
    proposed = axes["feature"].isin([proposal.question.feature for proposal in view.proposals])
    is_named = (axes["rank"] <= NAMED) | proposed
    sides = {}
    for side in (-1, 1):
        named = axes[is_named & ((axes["x"] >= 0) == (side > 0))].sort_values("y")
        heights = HALF * ((2 * np.arange(len(named)) + 1) / max(len(named), 1) - 1)
        sides[side] = list(named.assign(height=heights).itertuples())
    return {"clouds": clouds, "sides": sides, "others": list(axes[~is_named].itertuples())}
