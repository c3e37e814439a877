"""Saying in a figure what is known of a suppressed value."""

import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.describe.findings import note_of
from cohortatlas.plots.style import FAINT_INK


def write_note(ax: Axes, row: pd.Series, column: str, y: float) -> None:
    """Write a suppressed rate's note, such as `<2%`, on its line of a horizontal chart."""
    if note := note_of(row, column):
        is_drawn = pd.notna(row[column])
        ax.annotate(
            note,
            (row[column] if is_drawn else 0, y),
            (-5 if is_drawn else 3, 0),
            textcoords="offset points",
            ha="right" if is_drawn else "left",
            va="center",
            size=6.5,
            color=FAINT_INK,
        )
