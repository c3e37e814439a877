"""Invented patients on the fixed map."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.labels import ON_A_LINE, label_points
from cohortatlas.plots.maps import cluster_legend
from cohortatlas.plots.style import cluster_colour
from cohortatlas.plots.text import shorten


def synthetic_patients(
    rows: pd.DataFrame, names: dict[int, str], draw_background: Callable[[Axes], object]
) -> Figure:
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
