"""Where a figure's texts end up once it is laid out."""

from copy import copy
from itertools import combinations
from unittest.mock import patch

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

SLACK = 0.5
"""Points. A text's box is a little larger than its letters."""


def drawn_texts(canvas):
    """Each text with its outline in points. Ticks keep labels that are never drawn, so this draws."""
    seen = {}

    def note(text, renderer):
        if text.get_visible() and text.get_text().strip():
            seen[text] = _outline(text, renderer).transformed(Affine2D().scale(72 / canvas.dpi))

    with patch.object(Text, "draw", note):
        FigureCanvasAgg(canvas).figure.draw_without_rendering()
    return seen


def _outline(text, renderer):
    box, angle = text.get_window_extent(renderer), text.get_rotation()
    level = copy(text)
    level.set_rotation(0)
    half = level.get_window_extent(renderer).size / 2 - renderer.points_to_pixels(SLACK)
    placing = Affine2D().scale(*half).rotate_deg(angle).translate(*box.get_points().mean(axis=0))
    return Path([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]).transformed(placing)


def faults(canvas, texts):
    outlines = [(text.get_text(), outline) for text, outline in texts.items()]
    for words, outline in outlines:
        if (outline.vertices < 0).any() or (outline.vertices > 72 * canvas.get_size_inches()).any():
            yield f"{words!r} leaves the canvas"
    for (words, outline), (others, other_outline) in combinations(outlines, 2):
        if outline.intersects_path(other_outline):
            yield f"{words!r} overlaps {others!r}"
