"""The flow diagram from the files to the analysed people."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Text

from cohortatlas.describe.findings import note_of
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.style import INK
from cohortatlas.plots.text import wrap

SPINE, SIDE = 0.3, 0.47
"""Where the boxes that are kept have their middle, and those excluded their left edge."""
LINE_INCHES, SPACE_INCHES = 0.15, 0.32


def draw_flow(rows: pd.DataFrame) -> Figure:
    """Draw the `flow` table: stages down a spine, exclusions beside it, and the split below."""
    parts = rows[rows["kind"] == "part"]
    boxes = [(row["kind"], _text(row)) for _, row in rows.drop(parts.index).iterrows()]
    heights = [LINE_INCHES * (text.count("\n") + 1) for _, text in boxes]
    total = sum(heights) + SPACE_INCHES * (len(boxes) + 1.5) + 3 * LINE_INCHES
    canvas, (ax,) = panels(height=total)
    ax.set(xlim=(0, 1), ylim=(total, 0))
    ax.set_axis_off()
    top, above = SPACE_INCHES / 2, 0.0
    for (kind, text), height in zip(boxes, heights, strict=True):
        middle = top + height / 2
        if kind == "excluded":
            _arrow(ax, (SPINE, middle), _box(ax, SIDE, middle, text, "left", "white"), (0, 0.5))
        else:
            box = _box(ax, SPINE, middle, text, "center", "#f1f7fb")
            if above:
                _arrow(ax, (SPINE, above), box, (0.5, 1))
            above = middle
        top += height + SPACE_INCHES
    for position, (_, row) in enumerate(parts.iterrows()):
        x = SPINE + 0.2 * (position - (len(parts) - 1) / 2)
        box = _box(
            ax, x, top + 1.2 * SPACE_INCHES, _text(row).replace(", ", "\n"), "center", "#f1f7fb"
        )
        fork = top - SPACE_INCHES / 4
        ax.plot([SPINE, SPINE, x], [above, fork, fork], color=INK, linewidth=0.7)
        _arrow(ax, (x, fork), box, (0.5, 1))
    return Figure("flow", "Flow of patients from the files to the analysis.", canvas, "flow")


def _text(row: pd.Series) -> str:
    def count(column: str) -> str:
        return note_of(row, column).removesuffix(" people") or f"{row[column]:,}"

    size = f"n = {count('n')}".replace("= ≤", "≤ ")
    if pd.notna(row.get("people")):
        size = f"{count('n')} visits, {count('people')} people"
    elif "people" in row and pd.isna(row["n"]):
        size = f"{count('n')} people"
    return f"{wrap(row['stage'], 58 if row['kind'] == 'excluded' else 36, 4)}\n{size}"


def _box(ax: Axes, x: float, y: float, text: str, align: str, fill: str) -> Text:
    frame = {"boxstyle": "square,pad=0.6", "facecolor": fill, "edgecolor": INK, "linewidth": 0.7}
    return ax.text(x, y, text, ha=align, va="center", size=8, color=INK, bbox=frame, zorder=3)


def _arrow(ax: Axes, start: tuple[float, float], box: Text, side: tuple[float, float]) -> None:
    style = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 5}
    ax.annotate("", side, start, xycoords=box, textcoords="data", arrowprops=style, zorder=2)
