"""Two-dimensional maps: hexagonal cells for the report, points for the private page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch

from cohortatlas.plots.figure import add_legend
from cohortatlas.plots.labels import ON_TOP, label_points
from cohortatlas.plots.style import FAINT_INK, NEUTRAL, cluster_colour

_ANGLES = np.pi / 6 + np.arange(6) * np.pi / 3
_HEXAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / np.sqrt(3)


def draw_cells(ax: Axes, cells: pd.DataFrame, **style: Any) -> PolyCollection:
    """Cells from results/binned.py. Style with `facecolors`, or with `array` and `cmap`."""
    centres = cells[["x", "y"]].to_numpy(float)[:, None]
    corners = centres + _HEXAGON * cells[["width", "height"]].to_numpy(float)[:, None]
    collection = PolyCollection(list(corners), edgecolors="white", linewidths=0.2, **style)
    ax.add_collection(collection)
    ax.autoscale_view()
    if cells.empty:
        say_too_few(ax)
    bare_axes(ax)
    return collection


def draw_cluster_cells(ax: Axes, cells: pd.DataFrame) -> None:
    """Each cell in its commonest cluster's colour, paler where it holds fewer patients."""
    colours = to_rgba_array([cluster_colour(cluster) for cluster in cells["cluster"]])
    crowding = np.log(cells["n"].to_numpy(float))
    if len(cells):
        # Any paler, and one cluster's blue would pass for another's.
        colours[:, 3] = 0.78 + 0.22 * (crowding - crowding.min()) / (np.ptp(crowding) or 1)
    draw_cells(ax, cells, facecolors=colours)
    number_clusters(ax, cells)


def draw_points(
    ax: Axes, points: np.ndarray, clusters: np.ndarray | None = None, ink: float = 6000
) -> None:
    """`ink` is the area that the dots share, in square points."""
    colours = NEUTRAL if clusters is None else to_rgba_array(list(map(cluster_colour, clusters)))
    size = float(np.clip(ink / max(len(points), 1), 0.6, 12))
    ax.scatter(points[:, 0], points[:, 1], size, colours, alpha=0.8, linewidths=0, rasterized=True)
    bare_axes(ax)


def draw_cluster_points(ax: Axes, rows: pd.DataFrame, ink: float = 6000) -> None:
    points = rows[["x", "y"]].to_numpy()
    draw_points(ax, points, rows["cluster"].to_numpy(), ink)
    squares = np.floor(8 * points / (np.ptp(points, axis=0) + 1e-9)).T
    crowds = rows.groupby(["cluster", *squares])
    number_clusters(ax, crowds[["x", "y"]].median().assign(n=crowds.size()).reset_index("cluster"))


def number_clusters(ax: Axes, cells: pd.DataFrame) -> None:
    """Each cluster's number stands where it is densest, so that nothing rests on colour alone."""
    fullest = cells.sort_values("n", ascending=False, kind="stable").drop_duplicates("cluster")
    if (fullest["cluster"] > 1).any():
        numbers = fullest["cluster"].astype(int).astype(str)
        label_points(ax, fullest[["x", "y"]], numbers, ON_TOP, size=8, weight="bold")


def cluster_legend(canvas: Canvas, names: Mapping[int, str], title: str | None = None) -> None:
    handles = [Patch(color=cluster_colour(cluster), label=name) for cluster, name in names.items()]
    add_legend(canvas, handles, title)


def say_too_few(ax: Axes, x: float = 0.5) -> None:
    style = {"ha": "center", "size": 6.5, "color": FAINT_INK}
    ax.text(x, 0.5, "Too few patients to show", style, transform=ax.transAxes)


def bare_axes(ax: Axes) -> None:
    """A map's coordinates mean nothing by themselves, so it gets a frame and no ticks."""
    ax.set(xticks=[], yticks=[])
    for spine in ax.spines.values():
        spine.set(visible=True, color="#d0d0d0")
