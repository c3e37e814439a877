"""Star-coordinates plots. Labels stand in the margins, where they hide nothing."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.guided_tree.report.tree_figures import class_legend
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import FAINT_INK, INK, NEUTRAL
from cohortatlas.plots.text import shorten, wrap

CHOSEN = "#B2182B"
HALF_WIDTH = 2.1
"""Of a panel, in units of the plot's radius; the rest holds labels."""


def star_figures(
    findings: Findings,
    patients: pd.DataFrame,
    draw_patients: Callable[[Axes, pd.DataFrame], None],
    marks: str,
    numbers: str | None,
    max_nodes: int,
) -> Iterator[Figure]:
    """Draw the root's plot, then those of the nearest splits. `patients` has `node`, `x` and `y`."""
    tables = findings.frames()
    nodes = tables["nodes"].set_index("node")
    below = nodes.dropna(subset="feature").sort_values("level", kind="stable").index[1:]
    figures = (
        ("star_root", [1], "the root", "Figure 4"),
        ("star_nodes", list(below[:max_nodes]), "the next splits", "Figure 5"),
    )
    for name, shown, place, paper in figures:
        if not shown:
            continue
        height, labelled = (4.3, 10) if len(shown) == 1 else (2.3, 5)
        canvas, axes = panels(len(shown), columns=2, height=height)
        for ax, node in zip(axes, shown, strict=True):
            if len(here := patients[patients["node"] == node]):
                draw_patients(ax, here)
            vectors = tables["star_axes"][tables["star_axes"]["node"] == node]
            _star(ax, vectors, nodes.at[node, "feature"], _radius(here), labelled)
            _title(ax, node, nodes.at[node, "question"], vectors)
        class_legend(canvas, findings.summary["classes"])
        caption = (
            f"Linear discriminant analysis in star coordinates at {place}. {marks} Each line is a "
            "feature, pointing to where it is present or high; the longest are named, and the one "
            "chosen is red and bold."
        )
        yield Figure(
            name, caption, canvas, numbers or patients[patients["node"].isin(shown)], paper
        )


def _radius(patients: pd.DataFrame) -> float:
    """Return a radius that takes in every cell, or all but the furthest points."""
    if patients.empty:
        return 1
    reach = patients[["x", "y"]].abs().max(axis=1)
    if "width" in patients:
        return float((reach + patients[["width", "height"]].max(axis=1) / 2).max())
    return 1.1 * float(reach.quantile(0.99)) or 1


def _title(ax: Axes, node: int, question: str, vectors: pd.DataFrame) -> None:
    ax.set_title(
        f"Node {node}" + ("" if pd.isna(question) else f": {shorten(question, 38)}?"), pad=12
    )
    if len(vectors):
        along_x, along_y = vectors[["separation_x", "separation_y"]].iloc[0]
        second = f"{along_y:.0%} up" if along_y else "up is a principal component"
        note = f"Class separation: {along_x:.0%} across, {second}"
        ax.text(0.5, 1.01, note, size=6.5, color=FAINT_INK, ha="center", transform=ax.transAxes)


def _star(ax: Axes, vectors: pd.DataFrame, chosen: str, radius: float, labelled: int) -> None:
    ax.set(xlim=(-HALF_WIDTH * radius, HALF_WIDTH * radius), ylim=(-1.1 * radius, 1.1 * radius))
    ax.set_aspect("equal")
    ax.axis("off")
    if vectors.empty:
        return
    tips = vectors[["x", "y"]].to_numpy(float)
    tips = tips * 0.9 * radius / np.linalg.norm(tips, axis=1).max()
    ax.add_collection(LineCollection([[(0, 0), tip] for tip in tips], colors=NEUTRAL, lw=0.4))
    is_named = (np.arange(len(tips)) < labelled) | (vectors["feature"] == chosen).to_numpy()
    for side in (-1, 1):
        named = np.flatnonzero(is_named & ((tips[:, 0] >= 0) == (side > 0)))
        if not len(named):
            edge = 1.1 * side * radius
            ax.set_xlim(left=edge if side < 0 else None, right=edge if side > 0 else None)
        named = named[np.argsort(tips[named, 1])]
        heights = (np.arange(len(named)) - (len(named) - 1) / 2) * 2 * radius / max(len(named), 4)
        for row, height in zip(named, heights, strict=True):
            ink = CHOSEN if vectors["feature"].iloc[row] == chosen else INK
            label = wrap(
                vectors["label"].iloc[row], 3 * labelled + 4, lines=2 if labelled > 5 else 3
            )
            _named_axis(ax, tips[row], (side * 1.08 * radius, height), label, ink)


def _named_axis(ax: Axes, tip: np.ndarray, at: tuple[float, float], label: str, ink: str) -> None:
    arrow = {"arrowstyle": "-|>", "color": ink, "lw": 1, "shrinkA": 0, "shrinkB": 0}
    halo = [withStroke(linewidth=2, foreground="white")]
    ax.annotate("", tuple(tip), (0, 0), size=7, arrowprops=arrow | {"path_effects": halo})
    ax.plot([tip[0], 0.98 * at[0]], [tip[1], at[1]], color=ink, lw=0.4, linestyle=":")
    text = ax.text(*at, label, size=6, color=ink, va="center", ha="left" if at[0] > 0 else "right")
    text.set_fontweight("bold" if ink == CHOSEN else "normal")
