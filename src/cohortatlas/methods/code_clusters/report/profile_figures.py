"""Figures of each cluster's codes: bars, balloons, and synthetic patients on the map."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cohortatlas.describe.findings import NOTE, note_of
from cohortatlas.methods.code_clusters.report.profiles import TOP_CODES
from cohortatlas.plots.colour_bar import add_colour_bar
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.labels import ON_A_LINE, label_points
from cohortatlas.plots.maps import cluster_legend, say_too_few
from cohortatlas.plots.style import FAINT_INK, cluster_colour
from cohortatlas.plots.text import shorten, span

MAX_PARTS = 20
# With more clusters than this, a balloon plot has no room to write small bounds.
MAX_WITH_BOUNDS = 8
BARS = 0.38
"""The share of a panel's width that holds the bars; the rest lists the commonest codes."""


def commonest(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the rows of the TOP_CODES in each part and code system, commonest first.

    A code whose count is suppressed because nearly everyone has it comes before all others.
    """
    notes = rows.get(f"count{NOTE}", pd.Series(index=rows.index, dtype="str"))
    is_nearly_all = notes.notna() & ~notes.str.startswith("≤", na=False)
    ranked = rows.assign(order=rows["rate"].fillna(0) + is_nearly_all).query("order > 0")
    ranked = ranked.sort_values([by, "system", "order"], ascending=[True, True, False])
    return ranked.groupby([by, "system"]).head(TOP_CODES).drop(columns="order")


def _share_text(row: pd.Series) -> str:
    """Word a code's share of patients, or what is known of it."""
    if pd.isna(row["count"]):
        return note_of(row, "rate") or note_of(row, "count").replace(" people", "")
    return (
        f"{row['rate']:.1%}"
        if row["rate"] < 0.01 or 0.99 < row["rate"] < 1
        else f"{row['rate']:.0%}"
    )


def profiles(rows: pd.DataFrame, by: str, names: Mapping[Any, str], paper: str) -> Figure:
    """Draw each cluster's or group's share of patients with each code, and list the commonest."""
    systems, parts = sorted(rows["system"].unique()), list(names)[:MAX_PARTS]
    canvas, axes = panels(len(parts) * len(systems), len(systems), height=1.15, sharey=True)
    top = commonest(rows, by)
    for position, part in enumerate(parts):
        # Colours stand for clusters, so groups go without.
        shade = cluster_colour(part) if by == "cluster" else FAINT_INK
        own_axes = axes[position * len(systems) :]
        for ax, system in zip(own_axes, systems, strict=False):
            own = rows[(rows[by] == part) & (rows["system"] == system)]
            _profile(ax, own, top[top.index.isin(own.index)], shade, 72 / len(systems) - 1)
        own_axes[0].set_title(shorten(names[part], 122), loc="left", size=7.5)
    for ax, system in zip(axes[-len(systems) :], systems, strict=True):
        ax.set_xlabel(f"Codes in order ({shorten(system, 40 / len(systems))})", loc="left")
    caption = (
        f"The share of each {by}'s patients with each code. The commonest are numbered and listed."
        + " A share that nearly everyone has is drawn at its lower bound, and one that rests on too "
        "few people is not drawn."
        * int(rows["count"].isna().any())
        + f" The first {MAX_PARTS} {by}s are drawn." * (len(names) > MAX_PARTS)
    )
    return Figure(f"{by}_profiles", caption, canvas, f"{by}_profiles", paper)


def _profile(ax: Axes, rows: pd.DataFrame, top: pd.DataFrame, shade: str, width: float) -> None:
    places = pd.Series(np.linspace(0, BARS, len(rows)), rows.index)
    ax.vlines(places, 0, rows["rate"].fillna(0), shade, linewidth=0.9)
    if top.empty:
        say_too_few(ax, BARS / 2 + 0.02)
    tips = np.column_stack([places[top.index], top["rate"].fillna(1)])
    label_points(ax, tips, map(str, range(1, len(top) + 1)), size=5.5)
    for rank, (_, row) in enumerate(top.iterrows(), start=1):
        y, style = 1.25 - 0.22 * rank, {"size": 6, "va": "center"}
        share = _share_text(row)
        ax.text(BARS + 0.04, y, f"{rank}  {shorten(row['label'], width - span(share))}", style)
        ax.text(1, y, share, style, ha="right")
    ax.set(xlim=(-0.015, 1), ylim=(0, 1.2), xticks=[], yticks=[0, 0.5, 1])
    ax.spines["bottom"].set_bounds(-0.015, BARS + 0.01)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def balloons(rows: pd.DataFrame, numbers: str | pd.DataFrame) -> Figure:
    """Draw each cluster's commonest codes as dots, sized by their share of its patients."""
    top = commonest(rows, "cluster").sort_values("system", kind="stable").drop_duplicates("code")
    shown = rows[rows["code"].isin(top["code"])]
    height, clusters = pd.Index(top["code"]).get_indexer(shown["code"]), shown["cluster"]
    canvas, [ax] = panels(height=max(1 + 0.165 * len(top), 2.4))
    rate = shown["rate"].to_numpy(float)
    dots = ax.scatter(
        clusters, height, 125 * rate, rate, cmap="crest", vmin=0, vmax=1, linewidths=0, zorder=2
    )
    is_suppressed = shown["count"].isna().to_numpy()
    is_crowded = clusters.max() > MAX_WITH_BOUNDS
    is_crossed = is_suppressed & np.isnan(rate) & is_crowded
    is_written = is_suppressed & ~is_crossed
    ax.scatter(clusters[is_crossed], height[is_crossed], 6, FAINT_INK, marker="x", linewidths=0.4)
    for (_, row), y in zip(shown[is_written].iterrows(), height[is_written], strict=True):
        has_dot = pd.notna(row["rate"])
        ax.annotate(
            _share_text(row),
            (row["cluster"], y),
            (7 * has_dot, 0),
            textcoords="offset points",
            ha="left" if has_dot else "center",
            va="center",
            size=5,
            color=FAINT_INK,
        )
    ax.set_yticks(
        range(len(top)), [shorten(label, 40 if is_crowded else 60) for label in top["label"]]
    )
    ax.set(xticks=clusters.unique(), xlabel="Cluster", ylim=(len(top) - 0.3, -0.7))
    ax.set_xlim(0.5, clusters.max() + 0.5)
    ax.tick_params(labeltop=True)
    ax.grid(color="#eeeeee", linewidth=0.5)
    ax.set_axisbelow(True)
    shrink = 1.8 / canvas.get_figheight()
    add_colour_bar(
        canvas, dots, shrink=shrink, format=PercentFormatter(1), label="Share of patients"
    )
    caption = (
        "Each cluster's commonest codes. Area and colour show the share of its patients with the code."
        + " A cross marks a count too small to show." * int(is_crossed.any())
        + " Where a count is suppressed, its bound is written." * int(is_written.any())
    )
    return Figure("balloons", caption, canvas, numbers, "Figures 5 and 7")


def synthetic_patients(
    rows: pd.DataFrame, names: dict[int, str], draw_background: Callable[[Axes], object]
) -> Figure:
    """Draw invented patients on the map, with one code and with codes added in turn."""
    by_system = rows.groupby("system")
    canvas, axes = panels(2 * by_system.ngroups, columns=2, height=3.5)
    for simple, complex_, (system, own) in zip(axes[::2], axes[1::2], by_system, strict=True):
        for ax, title in ((simple, "One code"), (complex_, "Codes added in turn")):
            draw_background(ax)
            ax.scatter(own["x"], own["y"], 0)
            ax.set_title(f"{title} ({shorten(str(system), 26)})")
        alone = own[own["kind"] == "simple"].sort_values("step").drop_duplicates("label")
        colours = [cluster_colour(cluster) for cluster in alone["falls_in"]]
        simple.scatter(alone["x"], alone["y"], 22, colours, marker="x", linewidths=1.3)
        _label(simple, alone)
        for cluster, path in own[own["kind"] == "complex"].groupby("cluster"):
            _path(complex_, path[["x", "y"]].to_numpy(), cluster_colour(cluster))
        _label(
            complex_, own[(own["kind"] == "complex") & (own["step"] == 1)].drop_duplicates("label")
        )
    cluster_legend(canvas, names)
    caption = (
        "Left: invented patients with one code, coloured by the cluster that they fall in; labels that "
        "find no room are left to the table. Right: each cluster's commonest codes, added one at a "
        "time to the one that is named. The arrows are not observed histories."
    )
    return Figure("synthetic_patients", caption, canvas, "synthetic_patients", "Figure 8")


def _path(ax: Axes, points: np.ndarray, shade: str) -> None:
    ax.scatter(points[:, 0], points[:, 1], [22] + [6] * (len(points) - 1), shade, zorder=3)
    arrow = {"arrowstyle": "-|>", "color": shade, "linewidth": 1, "shrinkA": 0, "shrinkB": 1}
    for start, end in pairwise(points):
        ax.annotate("", end, start, arrowprops=arrow | {"mutation_scale": 8})


def _label(ax: Axes, rows: pd.DataFrame) -> None:
    label_points(ax, rows[["x", "y"]], [shorten(label, 28) for label in rows["label"]], ON_A_LINE)
