"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.guided_tree.star_figures import star_figures
from cohortatlas.methods.guided_tree.tree_figures import class_legend, tree_canvas
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import draw_cells
from cohortatlas.plots.style import PAGE_WIDTH, colour, ink_on
from cohortatlas.plots.text import shorten, wrap

WITHHELD = "#dddddd"
MAX_WITH_SPREAD = 7
"""Classes; with more, a cell has room for its mean only."""
TREE_CAPTION = (
    "The tree, from its root at the left. A node has the colour of its leading class, darker with "
    "purity: that class's share when the classes weigh the same. * marks a clinician's decision."
)
CONFUSION_CAPTION = (
    "Per cent of each true class by predicted class, as the mean over balanced draws of the test "
    "patients; brackets hold standard deviations. The smallest class is in every draw, so it does "
    "not vary."
)


def draw(findings: Findings) -> Iterator[Figure]:
    tables, classes = findings.frames(), findings.summary["classes"]
    caption = (
        f"{TREE_CAPTION} Counts are rounded up to tens, and purity is the range that they allow."
    )
    yield Figure("tree", caption, tree_canvas(tables["nodes"], classes), "nodes", "Figures 5 to 10")
    marks = (
        "A cell has the colour of its commonest class; cells with too few patients are left out."
    )
    cells = partial(_cells, classes=classes)
    yield from star_figures(findings, tables["star_cells"], cells, marks, "star_axes", max_nodes=6)
    if len(tables["presence"]):
        yield _presence(tables["presence"], classes)
    caption = f"{CONFUSION_CAPTION} Grey cells are small counts, or would give one away."
    canvas = confusion_canvas(tables["confusion"], classes)
    yield Figure("confusion", caption, canvas, "confusion", "Tables 2 to 6")


def _cells(ax: Axes, cells: pd.DataFrame, classes: list[str]) -> None:
    colours = [colour(classes.index(name)) for name in cells["class"]]
    draw_cells(ax, cells, facecolors=to_rgba_array(colours, alpha=0.8))


def _presence(rows: pd.DataFrame, classes: list[str]) -> Figure:
    canvas, (ax,) = panels(height=3.0)
    width = 0.8 / len(classes)
    for position, name in enumerate(classes):
        rates = rows.loc[rows["class"] == name, "rate"].to_numpy(float, na_value=np.nan)
        x = np.arange(len(rates)) - 0.4 + (position + 0.5) * width
        ax.bar(x, np.nan_to_num(rates), width, color=colour(position), linewidth=0)
        withheld = x[np.isnan(rates)]
        ax.scatter(withheld, [0.025] * len(withheld), 10, colour(position), marker="x", lw=0.8)
    labels = rows.drop_duplicates("feature")["label"]
    ax.set_xticks(range(len(labels)), [wrap(label, max(96 // len(labels), 8)) for label in labels])
    ax.set(ylim=(0, 1), ylabel="Patients with the feature")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    class_legend(canvas, classes)
    caption = "Presence of the commonest screened features in each class. × marks a withheld rate."
    return Figure("presence", caption, canvas, "presence", "Figure 1")


def confusion_canvas(rows: pd.DataFrame, classes: list[str]) -> Canvas:
    size = len(classes)
    mean, spread = (
        100 * rows[column].to_numpy(float, na_value=np.nan).reshape(size, size)
        for column in ("draws_rate", "draws_rate_sd")
    )
    is_few = size <= MAX_WITH_SPREAD
    canvas, (ax,) = panels(height=min(1 + 0.4 * size, PAGE_WIDTH))
    ax.set_facecolor(WITHHELD)
    image = ax.imshow(mean, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    write = partial(ax.text, ha="center", va="center", size=7.5 if is_few else min(7.5, 170 / size))
    for (true, predicted), value in np.ndenumerate(mean):
        if not np.isnan(value):
            text = f"{value:.1f} ({spread[true, predicted]:.1f})" if is_few else f"{value:.0f}"
            write(predicted, true, text, color=ink_on(image.cmap(value / 100)))
    if (has_blanks := np.isnan(mean).any(axis=1)).any():
        # What the shown cells leave of 100% is known anyway.
        rest = ax.secondary_yaxis("right", ylabel="Grey cells together (%)")
        shares = np.maximum(100 - np.nansum(mean[has_blanks], axis=1), 0)
        rest.set_ticks(np.flatnonzero(has_blanks), [f"{share:.0f}" for share in shares])
    names = [shorten(name, 24) for name in classes]
    across = [wrap(name, 84 // size) for name in classes] if is_few else names
    is_level = is_few or size * max(map(len, names)) < 70
    ax.set_xticks(range(size), across, rotation=0 if is_level else 90)
    ax.set_yticks(range(size), names)
    ax.set(xlabel="Predicted class (% of the true class)", ylabel="True class")
    return canvas
