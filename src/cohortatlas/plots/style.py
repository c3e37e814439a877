"""One look for every figure, legible to colour-blind readers."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.colors import to_rgb
from matplotlib.typing import ColorType

from cohortatlas.plots.fonts import FONT, font_families

PAGE_WIDTH = 7.2
"""Inches; a journal's two columns."""
NEUTRAL = "#8c8c8c"
INK, FAINT_INK = "#222222", "#666666"
SEQUENTIAL = "viridis"
DIVERGING = "vlag"

# Okabe and Ito's palette and Paul Tol's, with those first that colour-blind readers tell apart best.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288"),
    *("#DDCC77", "#661100", "#FFAABB", "#882255", "#117733", "#F0E442", "#999933"),
    *("#88CCEE", "#EE8866", "#BBCC33", "#AA4499", "#44AA99", "#555555"),
)


def colour(position: int) -> str:
    """Return the colour of the class or series at this position, counting from 0."""
    return _COLOURS[int(position) % len(_COLOURS)]


def cluster_colour(cluster: int) -> str:
    """Return a cluster's colour, which is the same in every figure. Clusters count from 1."""
    return colour(cluster - 1)


def ink_on(fill: ColorType) -> str:
    """Return the colour of text that can be read on this fill."""
    return "white" if np.dot(to_rgb(fill), [0.3, 0.59, 0.11]) < 0.5 else INK


def percent(share: float, _: object) -> str:
    """Word a tick as a percentage."""
    return f"{100 * share:.3g}%"


@contextmanager
def house_style() -> Iterator[None]:
    """Draw in the house style, and afterwards give a notebook its own style back."""
    with mpl.rc_context():
        use_style()
        yield


def use_style() -> None:
    """Set the house style for every later figure of this process."""
    sns.set_theme(context="paper", style="ticks", palette=_COLOURS, font=FONT)
    mpl.rcParams.update(
        {
            "font.family": font_families(),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 9,
            # Left to find a title's height, every drawing of a panel measures its axes again.
            "axes.titley": 1.0,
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
