"""Code profiles, as bars and as balloons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cohortatlas.methods.code_clusters.profiles import MIN_PROFILE_PATIENTS, commonest
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.labels import label_points
from cohortatlas.plots.maps import say_too_few
from cohortatlas.plots.style import FAINT_INK, cluster_colour
from cohortatlas.plots.text import shorten

MAX_PARTS = 20
WITHHELD = " (withheld)"
BARS = 0.46
"""The share of a panel's width that holds the bars; the rest lists the commonest codes."""


def profiles(rows: pd.DataFrame, by: str, names: Mapping[Any, str], paper: str) -> Figure:
    systems, parts = sorted(rows["system"].unique()), list(names)[:MAX_PARTS]
    canvas, axes = panels(len(parts) * len(systems), len(systems), height=1.15, sharey=True)
    top = commonest(rows, by)
    for position, part in enumerate(parts):
        # Colours stand for clusters, so groups go without.
        shade = cluster_colour(part) if by == "cluster" else FAINT_INK
        own_axes = axes[position * len(systems) :]
        for ax, system in zip(own_axes, systems, strict=False):
            own = rows[(rows[by] == part) & (rows["system"] == system)]
            _profile(ax, own, top[top.index.isin(own.index)], shade, 70 / len(systems) - 2)
        own_axes[0].set_title(shorten(names[part], 122), loc="left", size=7.5)
    for ax, system in zip(axes[-len(systems) :], systems, strict=True):
        ax.set_xlabel(f"Codes in order ({shorten(system, 40 / len(systems))})", loc="left")
    caption = (
        f"The share of each {by}'s patients with each code. The commonest are numbered and listed."
        + " Withheld counts are not drawn, but a dotted line marks any that is among the commonest "
        f"in training patients, if {MIN_PROFILE_PATIENTS} or more of those have it."
        * int(rows["rate"].isna().any())
        + f" The first {MAX_PARTS} {by}s are drawn." * (len(names) > MAX_PARTS)
    )
    return Figure(f"{by}_profiles", caption, canvas, f"{by}_profiles", paper)


def _profile(ax: Axes, rows: pd.DataFrame, top: pd.DataFrame, shade: str, width: float) -> None:
    places = pd.Series(np.linspace(0, BARS, len(rows)), rows.index)
    ax.vlines(places, 0, rows["rate"].fillna(0), shade, linewidth=0.9)
    if top.empty:
        say_too_few(ax, BARS / 2 + 0.02)
    ranks, tips, withheld = range(1, len(top) + 1), places[top.index], top["rate"].isna()
    ax.vlines(tips[withheld], 0, 1, FAINT_INK, ":", linewidth=0.6)
    label_points(ax, np.column_stack([tips, top["rate"].fillna(1)]), map(str, ranks), size=5.5)
    for rank, label, note in zip(
        ranks, top["label"], np.where(withheld, WITHHELD, ""), strict=True
    ):
        text = f"{rank}  {shorten(label, max(width - len(note), width / 2))}{note}"
        ax.text(BARS + 0.04, 1.25 - 0.22 * rank, text, size=6, va="center")
    ax.set(xlim=(-0.015, 1), ylim=(0, 1.2), xticks=[], yticks=[0, 0.5, 1])
    ax.spines["bottom"].set_bounds(-0.015, BARS + 0.01)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def balloons(rows: pd.DataFrame, numbers: str | pd.DataFrame) -> Figure:
    top = commonest(rows, "cluster").sort_values("system", kind="stable").drop_duplicates("code")
    shown = rows[rows["code"].isin(top["code"])]
    height, clusters = pd.Index(top["code"]).get_indexer(shown["code"]), shown["cluster"]
    canvas, [ax] = panels(height=max(1 + 0.165 * len(top), 2.4))
    rate = shown["rate"].to_numpy(float)
    dots = ax.scatter(
        clusters, height, 125 * rate, rate, cmap="crest", vmin=0, vmax=1, linewidths=0, zorder=2
    )
    withheld = np.isnan(rate)
    ax.scatter(clusters[withheld], height[withheld], 8, FAINT_INK, marker="x", linewidths=0.5)
    ax.set_yticks(range(len(top)), [shorten(label, 60) for label in top["label"]])
    ax.set(xticks=clusters.unique(), xlabel="Cluster", ylim=(len(top) - 0.3, -0.7))
    ax.set_xlim(0.5, clusters.max() + 0.5)
    ax.tick_params(labeltop=True)
    ax.grid(color="#eeeeee", linewidth=0.5)
    ax.set_axisbelow(True)
    shrink = 1.8 / canvas.get_figheight()
    bar = canvas.colorbar(
        dots, shrink=shrink, format=PercentFormatter(1), label="Share of patients"
    )
    bar.outline.set_visible(False)
    caption = (
        "Each cluster's commonest codes. Area and colour show the share of its patients with the code."
        + " A cross marks a withheld count." * int(withheld.any())
    )
    return Figure("balloons", caption, canvas, numbers, "Figures 5 and 7")
