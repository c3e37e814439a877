"""Labels that keep clear of one another, wherever their points fall."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform

from cohortatlas.plots.style import INK

DIRECTIONS = np.array([(0, 1), (1, 0), (-1, 0), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
ON_TOP, BESIDE, ON_A_LINE = 0, 3, 9
OFFSETS = (ON_TOP, BESIDE, ON_A_LINE, 16, 24, 33, 44)
"""Points from a label to its mark."""


def label_points(
    ax: Axes, points: np.ndarray, labels: Iterable[str], nearest: int = BESIDE, **style: Any
) -> None:
    """Label points, each in the nearest free place. Where room runs out, later ones are left out."""
    halo = [withStroke(linewidth=2, foreground="white")]
    style = {"size": 6, "color": INK, "path_effects": halo, **style}
    placing: dict[str, Any] = {"ha": "center", "va": "center", "transform": IdentityTransform()}
    texts = [Text(text=label, figure=ax.figure, **placing | style) for label in labels]
    if texts:
        ax.add_artist(_Labels(ax, np.asarray(points, float), texts, nearest))


class _Labels(Artist):
    """Places are chosen while drawing, since only then is the panel's size known."""

    zorder = 5

    def __init__(self, ax: Axes, points: np.ndarray, texts: list[Text], nearest: int) -> None:
        super().__init__()
        self.ax, self.points, self.texts = ax, points, texts
        self.offsets = OFFSETS[OFFSETS.index(nearest) :]
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        unit, marks = self.ax.figure.dpi / 72, self.ax.transData.transform(self.points)
        dots = [Bbox([mark, mark]).padded(2 * unit) for mark in marks if ON_TOP not in self.offsets]
        boxes: list[Bbox] = []
        lines: list[Path] = []
        for mark, text in zip(marks, self.texts, strict=True):
            half = np.add(text.get_window_extent(renderer).size, unit) / 2
            for offset, direction in product(self.offsets, DIRECTIONS):
                centre = mark + direction * (half + offset * unit) * (offset != ON_TOP)
                box = Bbox([centre - half, centre + half])
                if not self._is_inside(box) or box.count_overlaps(dots + boxes):
                    continue
                line = Path([mark, centre - direction * half])
                crosses = any(map(line.intersects_bbox, boxes))
                is_crossed = any(other.intersects_bbox(box) for other in lines)
                # A cluster's number matters more than a tidy line.
                if (crosses or is_crossed) and ON_TOP not in self.offsets:
                    continue
                if offset >= ON_A_LINE:
                    lines.append(line)
                    Line2D(*np.transpose(line.vertices), color=INK, linewidth=0.3).draw(renderer)
                boxes.append(box)
                text.set_position(centre)
                text.draw(renderer)
                break

    def _is_inside(self, box: Bbox) -> bool:
        return all(self.ax.bbox.contains(*corner) for corner in box.get_points())
