"""Invented patients on the fixed map."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from cohortatlas.methods.code_clusters.legend import add_legend
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import INK, cluster_colour, shorten

# The room that a label takes, as a share of the panel's width and height.
LABEL_ROOM = np.array([0.34, 0.05])


def synthetic_patients(
    rows: pd.DataFrame, names: dict[int, str], draw_background: Callable[[Axes], object]
) -> Figure:
    by_system = rows.groupby("system")
    canvas, axes = panels(2 * by_system.ngroups, columns=2, height=3.5)
    for simple, complex_, (system, own) in zip(axes[::2], axes[1::2], by_system, strict=True):
        for ax, title in ((simple, "One code"), (complex_, "Codes added in turn")):
            draw_background(ax)
            ax.scatter(own["x"], own["y"], 0)
            ax.set_title(f"{title} ({system})")
        alone = own[own["kind"] == "simple"].sort_values("step").drop_duplicates("label")
        colours = [cluster_colour(cluster) for cluster in alone["falls_in"]]
        simple.scatter(alone["x"], alone["y"], 22, colours, marker="x", linewidths=1.3)
        _label(simple, alone)
        for cluster, path in own[own["kind"] == "complex"].groupby("cluster"):
            _path(complex_, path[["x", "y"]].to_numpy(), cluster_colour(cluster))
        _label(
            complex_, own[(own["kind"] == "complex") & (own["step"] == 1)].drop_duplicates("label")
        )
    add_legend(canvas, names)
    caption = (
        "Left: invented patients with one code, coloured by the cluster that they fall in; labels that "
        "would overlap are left to the table. Right: each cluster's commonest codes, added one at a "
        "time. The arrows are not observed histories."
    )
    return Figure("synthetic_patients", caption, canvas, "synthetic_patients", "Figure 8")


def _path(ax: Axes, points: np.ndarray, shade: str) -> None:
    ax.scatter(points[:, 0], points[:, 1], [22] + [6] * (len(points) - 1), shade, zorder=3)
    arrow = {"arrowstyle": "-|>", "color": shade, "linewidth": 1, "shrinkA": 0, "shrinkB": 1}
    for start, end in pairwise(points):
        ax.annotate("", end, start, arrowprops=arrow | {"mutation_scale": 8})


def _label(ax: Axes, rows: pd.DataFrame) -> None:
    ax.autoscale_view()
    places = ax.transLimits.transform(rows[["x", "y"]].to_numpy())
    taken: list[np.ndarray] = []
    for place, label in zip(places, rows["label"], strict=True):
        centre = np.array([np.clip(place[0], 0.16, 0.84), place[1] + 0.028])
        if all((np.abs(centre - other) > LABEL_ROOM).any() for other in taken):
            taken.append(centre)
            x, y = centre
            text = shorten(label, 22)
            shown = ax.text(x, y, text, transform=ax.transAxes, ha="center", va="center", size=6)
            shown.set(color=INK, zorder=4, path_effects=[withStroke(linewidth=1.5, foreground="w")])
