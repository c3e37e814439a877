"""Two-dimensional maps: smooth densities for the report, points for the private page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch

from cohortatlas.plots.dots import draw_dots
from cohortatlas.plots.figure import add_legend
from cohortatlas.plots.images import SmoothImage
from cohortatlas.plots.labels import ON_TOP, label_points
from cohortatlas.plots.style import FAINT_INK, NEUTRAL, cluster_colour
from cohortatlas.plots.surfaces import Surface

DENSITY_BANDS = 6


def draw_cells(
    ax: Axes, cells: pd.DataFrame, facecolors: Any = None, array: Any = None, **style: Any
) -> ScalarMappable:
    """Draw cells from describe/maps.py as a smooth surface.

    Give `facecolors`, one or for each cell, or an `array` of values with `cmap`, `clim` or `norm`.
    """
    bare_axes(ax)
    limits = style.pop("clim", None)
    scale = ScalarMappable(style.get("norm"), style.get("cmap"))
    if cells.empty:
        say_too_few(ax)
        return scale
    surface = Surface.over(cells)
    if array is None:
        colours = np.broadcast_to(to_rgba_array(facecolors), (len(cells), 4))
        _show(ax, surface, _commonest_colour(surface, colours), surface.opacity())
        return scale
    values = pd.array(array, "Float64").to_numpy(float, na_value=np.nan)
    if limits:
        scale.set_clim(*limits)
    scale.set_array(np.ma.masked_invalid(values))
    scale.autoscale_None()
    _show(ax, surface, scale.to_rgba(surface.mean(values)), surface.opacity(~np.isnan(values)))
    return scale


def draw_cluster_cells(ax: Axes, cells: pd.DataFrame) -> None:
    """Draw the density of patients in bands, each place in its commonest cluster's colour."""
    bare_axes(ax)
    if cells.empty:
        say_too_few(ax)
        return
    surface, sizes = Surface.over(cells), cells["n"].to_numpy(float)
    colours = to_rgba_array([cluster_colour(cluster) for cluster in cells["cluster"]])
    inside = surface.opacity()
    # Bands of equal area, since identical patients can make one peak dwarf all the rest.
    density = surface.total(sizes)
    levels = np.quantile(density[inside > 0.5], np.arange(1, DENSITY_BANDS) / DENSITY_BANDS)
    # Any paler, and one cluster's blue would pass for another's.
    shade = 0.5 + 0.5 * np.searchsorted(levels, density) / (DENSITY_BANDS - 1)
    _show(ax, surface, _commonest_colour(surface, colours), inside * shade)
    number_clusters(ax, cells)


def _commonest_colour(surface: Surface, colours: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(colours, axis=0, return_inverse=True)
    votes = [surface.total(1.0 * (which == number)) for number in range(len(distinct))]
    return distinct[np.argmax(votes, axis=0)]


def _show(ax: Axes, surface: Surface, pixels: np.ndarray, opacity: np.ndarray) -> None:
    pixels = np.dstack([pixels[..., :3], pixels[..., 3] * opacity])
    image = SmoothImage(ax, origin="lower", extent=surface.extent, interpolation="bilinear")
    image.set_data((255 * pixels).round().astype(np.uint8))
    image.set_clip_path(ax.patch)
    ax.add_image(image)
    # Unlike imshow, this lets panels that share their axes hold all of their surfaces.
    ax.update_datalim(np.reshape(surface.extent, (2, 2)).T)
    ax.autoscale_view()


def draw_points(
    ax: Axes, points: np.ndarray, clusters: np.ndarray | None = None, ink: float = 6000
) -> None:
    """Draw a dot for each patient. `ink` is the area that the dots share, in square points."""
    colours = NEUTRAL if clusters is None else to_rgba_array(list(map(cluster_colour, clusters)))
    size = float(np.clip(ink / max(len(points), 1), 0.6, 12))
    draw_dots(ax, points, size, colours, alpha=0.8)
    bare_axes(ax)


def draw_cluster_points(ax: Axes, rows: pd.DataFrame, ink: float = 6000) -> None:
    """Draw a dot for each patient in their cluster's colour, and number the clusters."""
    points = rows[["x", "y"]].to_numpy()
    draw_points(ax, points, rows["cluster"].to_numpy(), ink)
    squares = np.floor(8 * points / (np.ptp(points, axis=0) + 1e-9)).T
    crowds = rows.groupby(["cluster", *squares])
    number_clusters(ax, crowds[["x", "y"]].median().assign(n=crowds.size()).reset_index("cluster"))


def number_clusters(ax: Axes, cells: pd.DataFrame) -> None:
    """Write each cluster's number where it is densest, so that nothing rests on colour alone."""
    fullest = cells.sort_values("n", ascending=False, kind="stable").drop_duplicates("cluster")
    if (fullest["cluster"] > 1).any():
        numbers = fullest["cluster"].astype(int).astype(str)
        label_points(ax, fullest[["x", "y"]], numbers, ON_TOP, size=8, weight="bold")


def cluster_legend(canvas: Canvas, names: Mapping[int, str], title: str | None = None) -> None:
    """Add a legend of the clusters' colours."""
    handles = [Patch(color=cluster_colour(cluster), label=name) for cluster, name in names.items()]
    add_legend(canvas, handles, title)


def say_too_few(ax: Axes, x: float = 0.5) -> None:
    """Say in an empty panel why it is empty."""
    style = {"ha": "center", "size": 6.5, "color": FAINT_INK}
    ax.text(x, 0.5, "Too few patients to show", style, transform=ax.transAxes)


def bare_axes(ax: Axes) -> None:
    """Give a map a frame and no ticks, since its coordinates mean nothing by themselves."""
    ax.set(xticks=[], yticks=[])
    for spine in ax.spines.values():
        spine.set(visible=True, color="#d0d0d0")
