"""Figures of the groups themselves: their hierarchy, a tree, and their ranges of predictions."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.findings import NOTE, note_of
from cohortatlas.methods.comorbidity_risk.report.names import HELD_OUT
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import FAINT_INK, INK, NEUTRAL, colour, percent
from cohortatlas.plots.text import shorten, shorten_parts

MAX_IN_A_COLUMN = 10
MAX_RANGES = 12


def cell(row: pd.Series, column: str, style: str) -> str:
    """Format a table's cell, or say what is known of it if it is suppressed."""
    if note := note_of(row, column):
        return note
    return "withheld" if pd.isna(row[column]) else format(row[column], style)


def _held_out(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the held-out counts and risks, and their notes, in place of training's."""
    names = {name: name.removeprefix("held_out_") for name in rows if name.startswith("held_out_")}
    training = [name.removeprefix("held_out_") + end for name in HELD_OUT for end in ("", NOTE)]
    return rows.drop(columns=training, errors="ignore").rename(columns=names)


def _rate_of(row: pd.Series) -> str:
    """Word a risk, such as `risk 12.5%, n = 240`. With censoring it is no share of n."""
    if pd.isna(row["rate"]) and not note_of(row, "rate"):
        return f"risk not given, n = {cell(row, 'n', ',')}"
    return f"risk {cell(row, 'rate', '.1%')}, n = {cell(row, 'n', ',')}"


def _box(ax: Axes, x: float, y: float, text: str, rate: float) -> None:
    shade = "white" if pd.isna(rate) else colormaps["Oranges"](0.05 + 0.45 * rate)
    frame = {"boxstyle": "round,pad=0.35", "facecolor": shade, "edgecolor": NEUTRAL, "lw": 0.6}
    ax.text(x, y, text, ha="center", va="center", size=6.5, color=INK, bbox=frame)


def _stratum_name(row: pd.Series) -> str:
    return f"{shorten(row['sex'], 12)}, {row['age_band']}"


def _group_name(row: pd.Series, width: int) -> str:
    return f"{shorten_parts(row['diseases'].split('+'), width)} ({_stratum_name(row)})"


def hierarchy(outcome: str, groups: pd.DataFrame) -> Iterator[Figure]:
    """Draw the kept groups of the stratum that has most, each joined to its parents."""
    rows = max((part for _, part in groups.groupby(["sex", "age_band"])), key=len)
    rows = _held_out(rows.sort_values(["p_below", "rate"], ascending=[True, False]))
    columns = dict(list(rows.groupby("n_diseases").head(MAX_IN_A_COLUMN).groupby("n_diseases")))
    tallest = max(len(column) * (size + 2.4) for size, column in columns.items())
    canvas, (ax,) = panels(height=max(1.6, 0.6 + 0.105 * tallest))
    places = {frozenset[str](): (0.0, 0.5)}
    _box(ax, 0, 0.5, _stratum_name(rows.iloc[0]), np.nan)
    for size, column in columns.items():
        for at, (_, group) in enumerate(column.sort_values("diseases").iterrows()):
            names = group["diseases"].split("+")
            places[frozenset(names)] = place = (size, (at + 0.5) / len(column))
            count = _rate_of(group)
            _box(
                ax,
                *place,
                "\n".join([*(shorten(n, 105 / (max(columns) + 1)) for n in names), count]),
                group["rate"],
            )
    for parent, child in permutations(places, 2):
        if parent < child and len(child - parent) == 1:
            (left, start), (right, end) = places[parent], places[child]
            xs = [left, left + 0.28, right - 0.28, right]
            ax.plot(xs, [start, start, end, end], color=NEUTRAL, linewidth=0.5)
    ax.set(xlim=(-0.3, max(columns) + 0.5), ylim=(1, 0))
    ax.set_axis_off()
    caption = (
        f"Groups kept for {outcome} in the stratum that has most, with their risks in held-out "
        "patients; darker is higher. Lines join a group to those of its parents that are shown; a "
        f"column shows its {MAX_IN_A_COLUMN} most significant groups at most."
    )
    yield Figure(f"hierarchy_{outcome}", caption, canvas, "groups", "Figure 1")


def tree(outcome: str, rows: pd.DataFrame) -> Iterator[Figure]:
    """Draw the top of a tree. Its rows come parents first, and leaves from top to bottom."""
    nodes = _held_out(rows).set_index("node")
    leaves = nodes.index.difference(nodes["parent"])
    y = dict(zip(leaves, np.arange(len(leaves), dtype=float), strict=True))
    for node in nodes.index.difference(leaves)[::-1]:
        y[node] = np.mean([y[child] for child in nodes.index[nodes["parent"] == node]])
    canvas, (ax,) = panels(height=0.6 + 0.52 * len(leaves))
    for number, node in nodes.iterrows():
        interval = f"({node.rate_low:.1%} to {node.rate_high:.1%})"
        if pd.isna(node.rate_low):
            interval = f"({cell(node, 'events', ',')} events)"
        text = (
            f"{shorten(node.rule, 120 / (nodes['depth'].max() + 1))}\n{_rate_of(node)}\n{interval}"
        )
        _box(ax, node.depth, y[number], text, node.rate)
        if node.parent:
            xs = [node.depth - 1, node.depth - 0.5, node.depth - 0.5, node.depth]
            ax.plot(xs, np.repeat([y[node.parent], y[number]], 2), color=NEUTRAL, linewidth=0.7)
    root = nodes.iloc[0]
    ax.set(xlim=(-0.5, nodes["depth"].max() + 0.5), ylim=(len(leaves) - 0.5, -0.5))
    ax.set_title(_group_name(root, 76))
    ax.set_axis_off()
    caption = (
        f"The top of one group's tree for {outcome}, with each node's risk and 95% interval in "
        "held-out patients. Missing measures are imputed."
        + " This tree has no split."
        * (len(nodes) == 1)
    )
    yield Figure(f"tree_{outcome}", caption, canvas, "trees", "Figure 2")


def ranges(groups: pd.DataFrame) -> Iterator[Figure]:
    """Draw the widest ranges of predictions among each outcome's models."""
    groups = _held_out(groups)
    low, high = (groups[f"{end}_risk"].fillna(groups["rate"]) for end in ("lowest", "highest"))
    shown = groups.assign(low=low, high=high, width=(high - low).abs().fillna(-1))
    outcomes = shown.groupby("outcome", sort=False)
    if shown.empty:
        return
    height = 0.8 + 0.17 * min(outcomes.size().max(), MAX_RANGES)
    canvas, axes = panels(len(outcomes), columns=1, height=height)
    for ax, (outcome, rows) in zip(axes, outcomes, strict=True):
        rows = rows.nlargest(MAX_RANGES, "width")[::-1]
        y = np.arange(len(rows))
        ax.hlines(y, rows["low"], rows["high"], colour(0), linewidth=2)
        for at, (_, row) in enumerate(rows.iterrows()):
            ax.annotate(
                _suppressed_ends(row),
                (np.nan_to_num(np.fmax(row["low"], row["high"])), at),
                (5, 0),
                textcoords="offset points",
                va="center",
                size=6.5,
                color=FAINT_INK,
            )
        ax.scatter(rows["rate"], y, 12, INK, zorder=3)
        labels = [_group_name(g, 56) for _, g in rows.iterrows()]
        ax.set_yticks(y, labels)
        ax.set(
            xlabel=f"Risk of {shorten(outcome, 28)}", xlim=(0, None), ylim=(-0.7, len(rows) - 0.3)
        )
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(percent)
    caption = (
        "The models with the widest ranges of predictions, as held-out risks of the leaves that were "
        "lowest and highest in training. Dots are the groups' risks; "
        "a lone dot is a tree with no split. "
        "Where a leaf's risk is not given, the line stops at the dot or at a bound, and what is known "
        "of that risk is written beside it."
    )
    yield Figure("prediction_ranges", caption, canvas, "groups", "Appendix S1, Figure 1")


def _suppressed_ends(group: pd.Series) -> str:
    """Say what is known of a model's lowest and highest risk, where they cannot be drawn."""
    if pd.isna(group["rate"]):
        return _rate_of(group)
    return ", ".join(
        f"{end} {note_of(group, column) or 'not given'}"
        for end, column in (("lowest", "lowest_risk"), ("highest", "highest_risk"))
        if note_of(group, column) or pd.isna(group[column])
    )
