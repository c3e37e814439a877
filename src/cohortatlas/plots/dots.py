"""A dot for each of thousands of patients. A PDF holds them as an image, so that it stays small."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PathCollection
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import IdentityTransform
from numpy.typing import ArrayLike

_MARKER = MarkerStyle("o")
_CIRCLE = _MARKER.get_path().transformed(_MARKER.get_transform())


def draw_dots(ax: Axes, points: ArrayLike, size: float, colours: Any, alpha: float) -> None:
    """Draw (n, 2) points as dots of `size` square points, in one colour or one for each."""
    placing: dict[str, Any] = {
        "offsets": np.asarray(points, float),
        "offset_transform": ax.transData,
    }
    dots = _Dots([_CIRCLE], [size], facecolors=colours, alpha=alpha, linewidths=0, **placing)
    dots.set_transform(IdentityTransform())
    ax.add_collection(dots)
    ax.autoscale_view()


class _Dots(PathCollection):
    """Rasterised within their panel, where `rasterized=True` takes a whole page for each panel."""

    axes: Axes

    def draw(self, renderer: RendererBase) -> None:
        if isinstance(renderer, RendererAgg):
            super().draw(renderer)
            return
        scale, (x, y, width, height) = renderer.get_image_magnification(), self.axes.bbox.bounds
        pixels = RendererAgg(math.ceil(width * scale), math.ceil(height * scale), 72 * scale)
        PathCollection(
            self.get_paths(),
            self.get_sizes() * scale**2,
            offsets=(self.axes.transData.transform(self.get_offsets()) - (x, y)) * scale,
            facecolors=self.get_facecolor(),
            linewidths=0,
            figure=self.figure,
        ).draw(pixels)
        renderer.draw_image(renderer.new_gc(), x, y, np.asarray(pixels.buffer_rgba())[::-1])
