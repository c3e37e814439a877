"""A figure with its caption, and how it is saved."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from cohortatlas.describe.findings import Caption
from cohortatlas.io.write import write_csv
from cohortatlas.plots.style import FAINT_INK, PAGE_WIDTH, house_style
from cohortatlas.plots.text import shorten, span

LEGEND_LETTERS, KEY_LETTERS = 133, 8
"""The room across a legend, and that which each entry needs beside its label."""
LEGEND_LINE_INCHES = 0.16
MARGIN_INCHES = 0.1


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    canvas: Canvas
    numbers: str | pd.DataFrame
    """The name of the table that it was drawn from or, for a private figure, the rows."""
    paper: str = ""
    """What it corresponds to in the method's paper, such as "Figure 4"."""


def panels(
    count: int = 1,
    columns: int = 3,
    height: float = 2.4,
    *,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Canvas, list[Axes]]:
    """Return a page-wide canvas of panels; `height` is a row's, in inches."""
    count = max(count, 1)
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    canvas = Canvas(figsize=(PAGE_WIDTH, height * rows), layout="constrained")
    axes = list(canvas.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for unused in axes[count:]:
        unused.remove()
    for lowest in axes[count - columns : count]:
        lowest.tick_params(labelbottom=True)
    return canvas, axes[:count]


def add_legend(canvas: Canvas, handles: Sequence[Artist], title: str | None = None) -> None:
    """Add a legend below the panels, in as few rows as fit. The canvas grows to hold them."""
    for handle in handles:
        if span(label := str(handle.get_label())) > LEGEND_LETTERS - KEY_LETTERS:
            handle.set_label(shorten(label, LEGEND_LETTERS - KEY_LETTERS))
    widths = [span(str(handle.get_label())) + KEY_LETTERS for handle in handles]
    fitting = len(widths) if sum(widths) <= LEGEND_LETTERS else LEGEND_LETTERS // max(widths)
    rows = math.ceil(len(widths) / max(fitting, 1))
    canvas.set_figheight(canvas.get_figheight() + LEGEND_LINE_INCHES * rows)
    canvas.legend(
        handles=handles,
        title=title,
        loc="outside lower center",
        ncols=math.ceil(len(widths) / rows),
        columnspacing=1.3,
        handletextpad=0.6,
    )


def replace_texts(canvas: Canvas, words: Mapping[str, str]) -> None:
    """Replace each title, label or tick that is one of the words."""
    if not words:
        return
    for axis in (axis for ax in canvas.axes for axis in (ax.xaxis, ax.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if words.keys() & labels:
            axis.set_ticks(axis.get_majorticklocs(), [words.get(text, text) for text in labels])
    for legend in list(canvas.legends):
        labels = [text.get_text() for text in legend.get_texts()]
        if words.keys() & labels:
            # Made again, since longer labels may need more rows.
            handles = list(filter(None, legend.legend_handles))
            for handle, label in zip(handles, labels, strict=True):
                handle.set_label(words.get(label, label))
            legend.remove()
            add_legend(canvas, handles, legend.get_title().get_text() or None)
    for text in canvas.findobj(Text):
        text.set_text(words.get(text.get_text(), text.get_text()))


def canvases(figures: Iterable[Figure], limit: int | None = None) -> dict[str, Canvas]:
    """Draw a generator's figures in the house style, and return them by name, for a notebook."""
    with house_style():
        drawn = {figure.name: figure.canvas for figure in islice(figures, limit)}
    for canvas in drawn.values():
        # Jupyter shows a figure that pyplot did not make only through this.
        vars(canvas)["_repr_png_"] = partial(png_of, canvas)
    return drawn


def png_of(canvas: Canvas) -> bytes:
    """Render a figure at a screen's resolution."""
    with house_style():
        canvas.savefig(png := BytesIO(), format="png", dpi=110, bbox_inches="tight")
    return png.getvalue()


@house_style()
def save_figures(
    figures: Iterable[Figure], folder: Path | str, *, dpi: int, simulated: bool
) -> list[Caption]:
    """Write each figure as PNG and PDF. Given a generator, they are drawn in the house style."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    captions = []
    for figure in figures:
        stem = Path(folder, figure.name)
        if simulated:
            figure.canvas.text(
                1, 1, "Simulated data", ha="right", va="bottom", size=7, color=FAINT_INK
            )
        box = _lay_out(figure.canvas)
        figure.canvas.savefig(f"{stem}.png", dpi=dpi, bbox_inches=box)
        figure.canvas.savefig(
            f"{stem}.pdf", dpi=dpi, bbox_inches=box, metadata={"CreationDate": None}
        )
        if isinstance(figure.numbers, pd.DataFrame):
            write_csv(figure.numbers, f"{stem}.csv", simulated=simulated)
        table = figure.numbers if isinstance(figure.numbers, str) else None
        captions.append(Caption(figure.name, figure.caption, table, figure.paper))
    return captions


class _OpaqueAgg(FigureCanvasAgg):
    """Writes PNG files without an alpha channel, which a white page does not need."""

    def print_png(self, filename_or_obj: Any, **_: Any) -> None:
        self.draw()
        pixels = self.buffer_rgba()
        image = Image.frombytes("RGB", pixels.shape[1::-1], pixels, "raw", "RGBX")
        # Figures are mostly runs of one colour, which this packs as well as the default, and sooner.
        image.save(filename_or_obj, "png", dpi=(self.figure.dpi,) * 2, compress_type=zlib.Z_RLE)


def _lay_out(canvas: Canvas) -> Bbox:
    """Settle the layout, and return the box around all that is drawn, in inches.

    `savefig` would work both out again for each file, at twice the cost of drawing it.
    """
    _OpaqueAgg(canvas)
    if engine := canvas.get_layout_engine():
        engine.execute(canvas)
    canvas.set_layout_engine(None)
    return canvas.get_tightbbox().padded(MARGIN_INCHES)
