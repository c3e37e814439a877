"""A tree that grows to the right. Each node has a line to itself, so labels cannot collide."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure as Canvas

from cohortatlas.describe.findings import note_of
from cohortatlas.plots.maps import cluster_legend
from cohortatlas.plots.style import FAINT_INK, INK, NEUTRAL, PAGE_WIDTH, colour, ink_on
from cohortatlas.plots.text import shorten

LINE, INDENT, LABEL, MARGIN = 0.215, 0.42, 2.9, 1.9
"""Inches."""


def class_legend(canvas: Canvas, classes: list[str]) -> None:
    """Add the classes' colours below a figure."""
    cluster_legend(canvas, {number: shorten(name, 34) for number, name in enumerate(classes, 1)})


def tree_canvas(nodes: pd.DataFrame, classes: list[str]) -> Canvas:
    """Draw the `nodes` table as a tree, with each node's numbers in the margin."""
    nodes = nodes.set_index("node")
    children = {parent: list(rows.index) for parent, rows in nodes.groupby("parent")}
    y = {node: line for line, node in enumerate(_top_to_bottom(children, 1))}
    x = INDENT * (nodes["level"] - 1)
    width = max(PAGE_WIDTH, x.max() + LABEL + MARGIN)
    canvas = Canvas(figsize=(width, LINE * (len(y) + 1) + 0.45), layout="constrained")
    ax = canvas.subplots()
    ax.set(xlim=(-0.1, width), ylim=(len(y) - 0.4, -1.6))
    ax.axis("off")
    for node, row in nodes.iterrows():
        _box(ax, x[node], y[node], node, row, classes)
        for child, answer in zip(children.get(node, []), ("no", "yes"), strict=False):
            corner = x[node] + 0.08
            ax.plot([corner, corner, x[child]], [y[node], y[child], y[child]], c=NEUTRAL, lw=0.7)
            ax.text(corner + 0.04, y[child] - 0.08, answer, size=6, color=INK, va="bottom")
        cells = (_cell(row, "patients", ",.0f"), _cell(row, "rate", ".0%"), _purity(row))
        _margin(ax, width, y[node], cells, FAINT_INK if node in children else INK)
    _margin(ax, width, -1.1, ("Patients", "Rate", "Purity"), INK)
    for line in range(0, len(y), 2):
        ax.axhspan(line - 0.5, line + 0.5, color="#f7f7f7", lw=0, zorder=0)
    class_legend(canvas, classes)
    return canvas


def _top_to_bottom(children: dict[int, list[int]], node: int) -> Iterator[int]:
    if node not in children:
        yield node
        return
    no, yes = children[node]
    yield from (*_top_to_bottom(children, no), node, *_top_to_bottom(children, yes))


def _box(ax: Axes, x: float, y: float, node: int, row: pd.Series, classes: list[str]) -> None:
    name, hue, strength = "too few to show", NEUTRAL, 0
    if pd.notna(row["predicted"]):
        name, hue = row["predicted"], colour(classes.index(row["predicted"]))
        chance = 1 / len(classes)
        strength = 0.85 * np.clip(np.nan_to_num(row["purity"] - chance) / (1 - chance), 0, 1)
    fill = 1 - strength * (1 - np.array(to_rgb(hue)))
    is_leaf = pd.isna(row["question"])
    text = shorten(name) if is_leaf else f"{shorten(row['question'], 46)}?"
    ax.text(
        x,
        y,
        f"{node}  {text}{' *' * (row['decided_by'] == 'clinician')}",
        size=7,
        va="center",
        weight="bold" if is_leaf else "normal",
        color=ink_on(tuple(fill)),
        bbox={
            "boxstyle": f"{'round' if is_leaf else 'square'},pad=0.28",
            "facecolor": fill,
            "edgecolor": hue if is_leaf else NEUTRAL,
            "linewidth": 1 if is_leaf else 0.5,
        },
    )


def _cell(row: pd.Series, column: str, style: str) -> str:
    return note_of(row, column) or ("–" if pd.isna(row[column]) else format(row[column], style))


def _purity(row: pd.Series) -> str:
    is_rough = pd.notna(row["purity"]) and row.filter(regex=r"^patients: .*\(note\)$").notna().any()
    return ("≈" if is_rough else "") + _cell(row, "purity", ".0%")


def _margin(ax: Axes, width: float, y: float, cells: tuple[str, ...], ink: str) -> None:
    for inset, text in zip((1.15, 0.6, 0.05), cells, strict=True):
        ax.text(width - inset, y, text, size=7, ha="right", va="center", color=ink)
