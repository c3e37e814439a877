"""Standardised differences of a Table 1, as bars."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.plots.style import INK
from cohortatlas.plots.text import shorten


def largest_differences(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the rows of a Table 1 that differ most, the largest difference last."""
    return rows[rows["smd"].abs() > 0].sort_values("smd", key=abs, kind="stable").tail(count)


def draw_differences(ax: Axes, rows: pd.DataFrame, shade: str, label_width: int) -> None:
    """Draw a bar for each row, the first at the bottom.

    A feature that all of a group have and none of the rest differs infinitely, and gets an arrow.
    """
    smd = rows["smd"].to_numpy(float)
    reach = 1.2 * np.abs(smd[np.isfinite(smd)]).max(initial=1)
    ax.barh(range(len(rows)), smd.clip(-reach, reach), color=shade)
    for position in np.flatnonzero(np.isinf(smd)):
        sign = np.sign(smd[position])
        ax.plot(sign * reach, position, ">" if sign > 0 else "<", color=shade, markersize=7)
    ax.set_yticks(range(len(rows)), [shorten(name, label_width) for name in rows["feature"]])
    ax.axvline(0, color=INK, linewidth=0.6)
