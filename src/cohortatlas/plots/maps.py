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

from cohortatlas.plots.style import NEUTRAL, cluster_colour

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
        ax.text(0.5, 0.5, "Too few patients to show", ha="center", transform=ax.transAxes, size=7)
    bare_axes(ax)
    return collection


def draw_cluster_cells(ax: Axes, cells: pd.DataFrame) -> None:
    """Each cell in its commonest cluster's colour, paler where it holds fewer patients."""
    colours = to_rgba_array([cluster_colour(cluster) for cluster in cells["cluster"]])
    crowding = np.log(cells["n"].to_numpy(float))
    if len(cells):
        # Any paler, and one cluster's blue would pass for another's.
        colours[:, 3] = 0.72 + 0.28 * (crowding - crowding.min()) / (np.ptp(crowding) or 1)
    draw_cells(ax, cells, facecolors=colours)


def draw_points(ax: Axes, points: np.ndarray, clusters: np.ndarray | None = None) -> None:
    colours = NEUTRAL if clusters is None else to_rgba_array(list(map(cluster_colour, clusters)))
    size = float(np.clip(4000 / max(len(points), 1), 0.6, 12))
    ax.scatter(points[:, 0], points[:, 1], size, colours, alpha=0.7, linewidths=0, rasterized=True)
    bare_axes(ax)


def cluster_legend(canvas: Canvas, names: Mapping[int, str], columns: int = 6) -> None:
    handles = [Patch(color=cluster_colour(cluster), label=name) for cluster, name in names.items()]
    canvas.legend(handles=handles, loc="outside lower center", ncols=columns)


def bare_axes(ax: Axes) -> None:
    """A map's coordinates mean nothing by themselves, so it gets a frame and no ticks."""
    ax.set(xticks=[], yticks=[])
    for spine in ax.spines.values():
        spine.set(visible=True, color="#d0d0d0")
