"""One look for every figure, legible to colour-blind readers."""

import re
import textwrap
from functools import cache

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.colors import to_rgb
from matplotlib.font_manager import findfont, get_font
from matplotlib.typing import ColorType

PAGE_WIDTH = 7.2
"""Inches; a journal's two columns."""
NEUTRAL = "#8c8c8c"
INK, FAINT_INK = "#222222", "#666666"
FONT = "DejaVu Sans"
USUAL_LETTER = 0.53
"""The width of an average letter of running text, in ems."""
SEQUENTIAL = "viridis"
DIVERGING = "vlag"

# Okabe and Ito's palette and Paul Tol's, with those first that colour-blind readers tell apart best.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288"),
    *("#DDCC77", "#661100", "#FFAABB", "#882255", "#117733", "#F0E442", "#999933"),
    *("#88CCEE", "#EE8866", "#BBCC33", "#AA4499", "#44AA99", "#555555"),
)


def colour(position: int) -> str:
    """The colour of the class or series at this position, counting from 0."""
    return _COLOURS[int(position) % len(_COLOURS)]


def cluster_colour(cluster: int) -> str:
    """Clusters are numbered from 1, and keep their colour in every figure."""
    return colour(cluster - 1)


def ink_on(fill: ColorType) -> str:
    return "white" if np.dot(to_rgb(fill), [0.3, 0.59, 0.11]) < 0.5 else INK


def span(label: str) -> float:
    """A label's width in average letters. Drugs' names in capitals take a quarter more."""
    return sum(map(_letter_span, label))


@cache
def _letter_span(letter: str) -> float:
    font = get_font(findfont(FONT))
    font.set_size(1, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 2**16 / USUAL_LETTER


def shorten(label: str, width: float = 40) -> str:
    """Of `variable: category` and `variable ≥ 5`, the end is kept too, since it tells them apart."""
    if span(label := " ".join(label.split())) <= width:
        return label
    if parts := re.fullmatch(r"(.+?)(:| [=≥<]) (.+)", label):
        end = f"{parts[2]} {_cut(parts[3], max(width / 2, width - span(parts[1]) - 3))}"
        return _cut(parts[1], width - span(end)) + end
    return _cut(label, width)


def shorten_parts(parts: list[str], width: float) -> str:
    """Joined by +. If that is too long, each part gets an equal share of the width."""
    if span(whole := " + ".join(parts)) <= width:
        return whole
    return " + ".join(shorten(part, width / len(parts) - 2) for part in parts)


def _cut(label: str, width: float) -> str:
    if span(label) <= width:
        return label
    ends = np.cumsum(list(map(_letter_span, label)))
    return label[: np.searchsorted(ends, width - span("…"))].rstrip() + "…"


def wrap(label: str, width: float = 24, lines: int = 3) -> str:
    """On as many lines as it needs; the last is shortened to fit."""
    letters = max(int(width * len(label) / max(span(label), 1)), 1)
    rows = textwrap.wrap(label, letters)
    last = shorten(" ".join(rows[lines - 1 :]), width)
    return "\n".join([*rows[: lines - 1], last]).strip()


def percent(share: float, _: object) -> str:
    """A tick's label."""
    return f"{100 * share:.3g}%"


def use_style() -> None:
    sns.set_theme(context="paper", style="ticks", palette=_COLOURS, font=FONT)
    mpl.rcParams.update(
        {
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 9,
            "axes.labelsize": 8.5,
            "xtick.labelsize": 7.5,
            "ytick.labelsize": 7.5,
            "legend.fontsize": 7.5,
            "legend.title_fontsize": 8,
            "legend.frameon": False,
            "figure.labelsize": 8.5,
            "figure.constrained_layout.h_pad": 0.05,
            "figure.constrained_layout.w_pad": 0.06,
            "pdf.fonttype": 42,
            # Hinting changes a text's width with the resolution, and the PDF shares the PNG's layout.
            "text.hinting": "no_hinting",
            # A category named $x$ is text. Logarithmic axes therefore need plain tick labels.
            "text.parse_math": False,
        }
    )
