"""Standardised differences of a Table 1, as bars."""

import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.plots.style import INK
from cohortatlas.plots.text import shorten


def draw_differences(ax: Axes, rows: pd.DataFrame, shade: str, label_width: int) -> None:
    """The first row is at the bottom."""
    ax.barh(range(len(rows)), rows["smd"], color=shade)
    ax.set_yticks(range(len(rows)), [shorten(name, label_width) for name in rows["feature"]])
    ax.axvline(0, color=INK, linewidth=0.6)
