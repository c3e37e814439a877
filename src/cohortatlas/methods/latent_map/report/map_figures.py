"""Hexagonal maps of means, densities and risks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, MaxNLocator

from cohortatlas.plots.colour_bar import add_colour_bar
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import draw_cells
from cohortatlas.plots.style import SEQUENTIAL, percent
from cohortatlas.plots.text import wrap

MAX_PANELS = 24
BACKGROUND = "#e6e6e6"
DENSITY_COLOURS, RISK_COLOURS = "Blues", "rocket_r"
SPARSE = "Cells with too few patients are left out."


def patient_map(cells: pd.DataFrame) -> Figure:
    """Draw the number of patients in each cell."""
    canvas, (ax,) = panels(height=5.2)
    drawn = draw_cells(ax, cells, array=cells["n"].to_numpy(float), cmap=SEQUENTIAL)
    _colour_bar(ax, drawn, label="Patients", shrink=0.6)
    return Figure("map", f"Where patients lie on the chosen map. {SPARSE}", canvas, "map")


def mean_maps(means: pd.DataFrame, outline: pd.DataFrame) -> Iterator[Figure]:
    """Yield a figure of the features' means, and one of the variables'."""
    for kind, paper in {"feature": "Figure 4", "variable": "Figure A1"}.items():
        if len(rows := means[means["kind"] == kind]):
            canvas, axes = _panels_for(rows, outline)
            for ax, cells in axes:
                drawn = draw_cells(ax, cells, array=cells["mean"].to_numpy(), cmap=SEQUENTIAL)
                _colour_bar(ax, drawn, label="Mean")
            caption = (
                f"The mean of each {kind} among the patients in a cell, in its own units, or grey if "
                f"it would rest on too few. {SPARSE}"
            )
            yield Figure(f"{kind}_maps", caption + _overflow(rows), canvas, "mean_maps", paper)


def density_maps(risks: pd.DataFrame, outline: pd.DataFrame) -> Iterator[Figure]:
    """Yield a figure of where each phenotype's cases are, and one for the categories."""
    for kind, paper in {"phenotype": "Figures 5 and A2", "category": "Figure 6"}.items():
        if len(rows := risks[risks["kind"] == kind]):
            canvas, axes = _panels_for(rows, outline)
            for ax, cells in axes:
                cells = cells.dropna(subset="density")
                density = cells["density"].to_numpy()
                drawn = draw_cells(ax, cells, array=density, cmap=DENSITY_COLOURS, clim=(-0.15, 1))
            beside = [ax for ax, _ in axes]
            add_colour_bar(canvas, drawn, (0, 1), ax=beside, label="Share of peak density")
            caption = (
                f"Where the patients of each {kind} are, by a Gaussian kernel. Grey cells have too "
                f"few of them nearby. {SPARSE}{_overflow(rows)}"
            )
            yield Figure(f"{kind}_density", caption, canvas, "risk_maps", paper)


def risk_maps(risks: pd.DataFrame, outline: pd.DataFrame) -> Figure:
    """Draw the risk around each cell, for every yes/no column."""
    risks = risks.sort_values("kind", key=lambda k: k.isin(["feature", "variable"]), kind="stable")
    canvas, axes = _panels_for(risks, outline)
    for ax, cells in axes:
        risk = cells["risk"].to_numpy()
        drawn = draw_cells(
            ax, cells, array=risk, cmap=RISK_COLOURS, clim=(0, np.fmax.reduce(risk, initial=0) or 1)
        )
        _colour_bar(ax, drawn, format=FuncFormatter(percent), label="Risk")
    caption = (
        "Cases as a share of all patients near each cell. The circle widens until it holds enough "
        f"cases and non-cases for a steady rate, which draws low and high risks towards the "
        f"average. Each panel has its own scale, and is grey where too few people are behind it. "
        f"{SPARSE}"
    )
    return Figure("risk_maps", caption + _overflow(risks), canvas, "risk_maps")


def map_panels(count: int, **sharing: bool) -> tuple[Canvas, list[Axes]]:
    """Make roughly square panels, however many there are."""
    columns = 2 if count in (2, 4) else min(count, 3)
    return panels(count, columns, height={1: 5.2, 2: 3.0, 3: 2.2}[columns], **sharing)


def panel_title(name: str, count: int) -> str:
    """Wrap a title to the width of one of `count` panels."""
    width = {1: 80, 2: 38, 4: 38}.get(count, 26)
    return "\n".join(wrap(line, width, lines=2) for line in name.splitlines())


def _panels_for(
    rows: pd.DataFrame, outline: pd.DataFrame
) -> tuple[Canvas, list[tuple[Axes, pd.DataFrame]]]:
    named = list(rows.groupby("name", sort=False))[:MAX_PANELS]
    canvas, axes = map_panels(len(named), sharex=True, sharey=True)
    for ax, (name, _) in zip(axes, named, strict=True):
        draw_cells(ax, outline, facecolors=BACKGROUND)
        ax.set_title(panel_title(str(name), len(axes)))
    return canvas, [(ax, cells) for ax, (_, cells) in zip(axes, named, strict=True)]


def _colour_bar(ax: Axes, drawn: ScalarMappable, **style: Any) -> None:
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10])
    add_colour_bar(ax.figure, drawn, ax=ax, pad=0.02, ticks=ticks, **style)


def _overflow(rows: pd.DataFrame) -> str:
    return f" The first {MAX_PANELS} are drawn." if rows["name"].nunique() > MAX_PANELS else ""
