"""The key to a scale of colours."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.figure import FigureBase

from cohortatlas.plots.images import SmoothImage

SHADES = 256


def add_colour_bar(
    canvas: FigureBase,
    scale: ScalarMappable,
    limits: tuple[float, float] | None = None,
    **style: Any,
) -> None:
    """Add an upright colour bar, of the whole scale or of the part within `limits`.

    Its shades are an image, since for a PDF matplotlib would rasterise a whole page for each bar.
    """
    bar = canvas.colorbar(scale, **style)
    bar.outline.set_visible(False)
    if limits:
        bar.ax.set_ylim(limits)
    if bar.solids:
        bar.solids.remove()
    places = np.linspace((0, 0), (0, 1), SHADES)
    values = (bar.ax.transScale + bar.ax.transLimits).inverted().transform(places)[:, 1:]
    image = SmoothImage(bar.ax, origin="lower", extent=(0, 1, 0, 1), transform=bar.ax.transAxes)
    image.set_data(scale.to_rgba(values, bytes=True))
    bar.ax.add_image(image)
