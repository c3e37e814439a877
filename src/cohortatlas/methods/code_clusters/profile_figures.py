"""Code profiles, as bars and as balloons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from cohortatlas.methods.code_clusters.profiles import commonest
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import NEUTRAL, colour, shorten

MAX_PARTS = 20
MARK_HEIGHT = 0.13


def profiles(rows: pd.DataFrame, by: str, names: Mapping[Any, str], paper: str) -> Figure:
    systems, parts = sorted(rows["system"].unique()), list(names)[:MAX_PARTS]
    canvas, axes = panels(len(parts) * len(systems), len(systems), height=1.15, sharey=True)
    top = commonest(rows, by)
    for position, part in enumerate(parts):
        own_axes = axes[position * len(systems) :]
        for ax, system in zip(own_axes, systems, strict=False):
            own = rows[(rows[by] == part) & (rows["system"] == system)]
            _profile(ax, own, top[top.index.isin(own.index)], colour(position), 54 // len(systems))
        own_axes[0].set_title(shorten(names[part], 124), loc="left", size=7.5)
    for ax, system in zip(axes[-len(systems) :], systems, strict=True):
        ax.set_xlabel(f"Codes in order ({system})")
    caption = (
        f"The share of each {by}'s patients with each code. The commonest are numbered and listed; "
        "withheld counts are left out."
    )
    return Figure(f"{by}_profiles", caption, canvas, f"{by}_profiles", paper)


def _profile(ax: Axes, rows: pd.DataFrame, top: pd.DataFrame, shade: str, width: int) -> None:
    places = pd.Series(np.linspace(0, 0.56, len(rows)), rows.index)
    ax.vlines(places, 0, rows["rate"].fillna(0), shade, linewidth=0.9)
    marked: list[tuple[float, float]] = []
    for rank, (row, rate) in enumerate(top["rate"].items(), start=1):
        height = rate
        for x, y in sorted(marked, key=lambda mark: mark[1]):
            if abs(x - places[row]) < 0.7 / width and abs(y - height) < MARK_HEIGHT:
                height = y + MARK_HEIGHT
        marked.append((places[row], height))
        ax.text(places[row], height, str(rank), ha="center", va="bottom", size=5.5)
        text = f"{rank}  {shorten(top.at[row, 'label'], width)}"
        ax.text(0.59, 1.2 - 0.21 * rank, text, size=6, va="center")
    ax.set(xlim=(-0.015, 1), ylim=(0, 1.12), xticks=[], yticks=[0, 0.5, 1])
    ax.spines["bottom"].set_bounds(-0.015, 0.57)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def balloons(rows: pd.DataFrame, numbers: str | pd.DataFrame) -> Figure:
    top = commonest(rows, "cluster").sort_values("system", kind="stable").drop_duplicates("code")
    shown = rows[rows["code"].isin(top["code"])]
    height, clusters = pd.Index(top["code"]).get_indexer(shown["code"]), shown["cluster"]
    canvas, [ax] = panels(height=1 + 0.165 * len(top))
    rate = shown["rate"].to_numpy(float)
    dots = ax.scatter(
        clusters, height, 125 * rate, rate, cmap="viridis_r", vmin=0, vmax=1, linewidths=0, zorder=2
    )
    withheld = np.isnan(rate)
    ax.scatter(clusters[withheld], height[withheld], 8, NEUTRAL, marker="x", linewidths=0.5)
    ax.set_yticks(range(len(top)), [shorten(label, 52) for label in top["label"]])
    ax.set(xticks=clusters.unique(), xlabel="Cluster", ylim=(len(top) - 0.3, -0.7))
    ax.set_xlim(0.5, clusters.max() + 0.5)
    ax.tick_params(labeltop=True)
    ax.grid(color="#eeeeee", linewidth=0.5)
    ax.set_axisbelow(True)
    canvas.colorbar(dots, shrink=0.4, format=PercentFormatter(1), label="Share of patients")
    caption = (
        "Each cluster's commonest codes. Area and colour show the share of its patients with the code."
        + " A cross marks a withheld count." * int(withheld.any())
    )
    return Figure("balloons", caption, canvas, numbers, "Figures 5 and 7")
