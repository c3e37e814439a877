"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from cohortatlas.describe.findings import Findings, note_of
from cohortatlas.methods.guided_tree.report.star_figures import star_figures
from cohortatlas.methods.guided_tree.report.tree_figures import class_legend, tree_canvas
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import draw_cells
from cohortatlas.plots.style import PAGE_WIDTH, colour, ink_on
from cohortatlas.plots.text import shorten, wrap

MAX_WITH_SPREAD = 7
"""Classes; with more, a cell has room for its mean only."""
MAX_WITH_BOUNDS = 20
MAX_NOTED_BARS = 60
"""With more, a bar is narrower than its note."""
TREE_CAPTION = (
    "The tree, from its root at the left. A node has the colour of its predicted class. Rate is that "
    "class's real share of the node's training patients. Purity, which deepens the colour, is its "
    "share if the classes were equally common. * marks a clinician's decision."
)
CONFUSION_CAPTION = (
    "Per cent of each true class by predicted class, as the mean over balanced draws of the test "
    "patients; brackets hold standard deviations. The smallest class is in every draw, so it does "
    "not vary."
)


def draw(findings: Findings) -> Iterator[Figure]:
    """Draw the tree, its star-coordinates plots, the features' presence and the confusion matrix."""
    tables, classes = findings.frames(), findings.summary["classes"]
    caption = (
        f"{TREE_CAPTION} ≈ marks a purity that is approximate, as some classes have few people."
    )
    yield Figure("tree", caption, tree_canvas(tables["nodes"], classes), "nodes", "Figures 5 to 10")
    marks = (
        "A cell has the colour of its commonest class; cells with too few patients are left out."
    )
    cells = partial(_cells, classes=classes)
    yield from star_figures(findings, tables["star_cells"], cells, marks, "star_axes", max_nodes=6)
    if len(tables["presence"]):
        yield _presence(tables["presence"], classes)
    caption = f"{CONFUSION_CAPTION} A cell with few people gives only a bound."
    canvas = confusion_canvas(tables["confusion"], classes)
    yield Figure("confusion", caption, canvas, "confusion", "Tables 2 to 6")


def _cells(ax: Axes, cells: pd.DataFrame, classes: list[str]) -> None:
    colours = [colour(classes.index(name)) for name in cells["class"]]
    draw_cells(ax, cells, facecolors=to_rgba_array(colours, alpha=0.8))


def _presence(rows: pd.DataFrame, classes: list[str]) -> Figure:
    canvas, (ax,) = panels(height=3.0)
    width = 0.8 / len(classes)
    for position, name in enumerate(classes):
        own = rows[rows["class"] == name]
        rates = np.nan_to_num(own["rate"].to_numpy(float, na_value=np.nan))
        x = np.arange(len(rates)) - 0.4 + (position + 0.5) * width
        ax.bar(x, rates, width, color=colour(position), linewidth=0)
        for at, rate, (_, row) in zip(x, rates, own.iterrows(), strict=True):
            if (note := _bound(row, "rate")) and len(rows) <= MAX_NOTED_BARS:
                ax.text(at, rate + 0.01, note, size=6, rotation=90, ha="center", va="bottom")
    labels = rows.drop_duplicates("feature")["label"]
    ax.set_xticks(range(len(labels)), [wrap(label, max(96 // len(labels), 8)) for label in labels])
    ax.set(ylim=(0, 1), ylabel="Patients with the feature")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    class_legend(canvas, classes)
    caption = (
        "Presence of the commonest screened features in each class; a bound where few have one."
    )
    return Figure("presence", caption, canvas, "presence", "Figure 1")


def _bound(row: pd.Series, rate: str) -> str:
    """Return what is known of a suppressed rate, or failing that of its count."""
    return note_of(row, rate) or note_of(row, "patients")


def confusion_canvas(rows: pd.DataFrame, classes: list[str]) -> Canvas:
    """Draw the `confusion` table as a heat map."""
    size = len(classes)
    mean, spread = (
        100 * rows[column].to_numpy(float, na_value=np.nan).reshape(size, size)
        for column in ("draws_rate", "draws_rate_sd")
    )
    is_few = size <= MAX_WITH_SPREAD
    canvas, (ax,) = panels(height=min(1 + 0.4 * size, PAGE_WIDTH))
    image = ax.imshow(np.nan_to_num(mean), cmap="Blues", vmin=0, vmax=100, aspect="auto")
    write = partial(ax.text, ha="center", va="center", size=7.5 if is_few else min(7.5, 170 / size))
    for (true, predicted), value in np.ndenumerate(mean):
        text = _bound(rows.iloc[true * size + predicted], "draws_rate")
        if not is_few:
            # There is room for a bound, but not for words.
            text = "" if " " in text or size > MAX_WITH_BOUNDS else text.removesuffix("%")
        if not text and not np.isnan(value):
            text = f"{value:.0f}"
            if is_few and not np.isnan(spread[true, predicted]):
                text += f" ({spread[true, predicted]:.0f})"
        if text:
            write(predicted, true, text, color=ink_on(image.cmap(np.nan_to_num(value) / 100)))
    names = [shorten(name, 24) for name in classes]
    across = [wrap(name, 84 // size) for name in classes] if is_few else names
    is_level = is_few or size * max(map(len, names)) < 70
    ax.set_xticks(range(size), across, rotation=0 if is_level else 90)
    ax.set_yticks(range(size), names)
    ax.set(xlabel="Predicted class (% of the true class)", ylabel="True class")
    return canvas
