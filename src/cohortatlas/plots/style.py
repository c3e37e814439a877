"""One look for every figure, legible to colour-blind readers."""

import textwrap

import matplotlib as mpl
import seaborn as sns

PAGE_WIDTH = 7.2
"""Inches; a journal's two columns."""
NEUTRAL = "#8c8c8c"
INK = "#222222"
SEQUENTIAL = "viridis"
DIVERGING = "vlag"

# Okabe and Ito's palette, then Paul Tol's muted and light ones.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#999933", "#882255", "#44AA99", "#AA4499", "#117733", "#DDCC77"),
    *("#661100", "#88CCEE", "#FFAABB", "#BBCC33", "#EE8866", "#555555"),
)


def colour(position: int) -> str:
    """The colour of the class or series at this position, counting from 0."""
    return _COLOURS[int(position) % len(_COLOURS)]


def cluster_colour(cluster: int) -> str:
    """Clusters are numbered from 1, and keep their colour in every figure."""
    return colour(cluster - 1)


def shorten(label: str, width: int = 40) -> str:
    return label if len(label) <= width else label[: width - 1].rstrip() + "…"


def wrap(label: str, width: int = 24) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="…")


def use_style() -> None:
    sns.set_theme(context="paper", style="ticks", palette=_COLOURS, font="DejaVu Sans")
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
            "pdf.fonttype": 42,
            # A category named $x$ is text. Logarithmic axes therefore need plain tick labels.
            "text.parse_math": False,
        }
    )
