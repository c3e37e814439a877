"""Fitting users' labels into a width."""

import re
import textwrap
from functools import cache

import numpy as np
from matplotlib.font_manager import findfont, get_font

from cohortatlas.plots.fonts import FONT

USUAL_LETTER = 0.53
"""The width of an average letter of running text, in ems."""


def span(label: str) -> float:
    """Measure a label's width in average letters. Drugs' names in capitals take a quarter more."""
    return sum(_letter_span(" " if letter.isspace() else letter) for letter in label)


@cache
def _letter_span(letter: str) -> float:
    font = get_font(findfont(FONT))
    font.set_size(1, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 2**16 / USUAL_LETTER


def shorten(label: str, width: float = 40) -> str:
    """Cut a label to a width.

    Of `variable: category` and `variable ≥ 5`, the end is kept too, since it tells them apart.
    """
    if span(label := " ".join(label.split())) <= width:
        return label
    if parts := re.fullmatch(r"(.+?)(:| [=≥<]) (.+)", label):
        end = f"{parts[2]} {_cut(parts[3], max(width / 2, width - span(parts[1]) - 3))}"
        return _cut(parts[1], width - span(end)) + end
    return _cut(label, width)


def shorten_parts(parts: list[str], width: float) -> str:
    """Join parts by +. If that is too long, each part gets an equal share of the width."""
    if span(whole := " + ".join(parts)) <= width:
        return whole
    return " + ".join(shorten(part, width / len(parts) - 2) for part in parts)


def _cut(label: str, width: float) -> str:
    if span(label) <= width:
        return label
    ends = np.cumsum(list(map(_letter_span, label)))
    return label[: np.searchsorted(ends, width - span("…"))].rstrip() + "…"


def wrap(label: str, width: float = 24, lines: int = 3) -> str:
    """Wrap a label onto at most so many lines, shortening the last to fit."""
    letters = max(int(width * len(label) / max(span(label), 1)), 1)
    rows = textwrap.wrap(label, letters)
    last = shorten(" ".join(rows[lines - 1 :]), width)
    return "\n".join([*rows[: lines - 1], last]).strip()
