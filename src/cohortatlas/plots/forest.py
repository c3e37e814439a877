"""Forest plots of the rows of effects.csv."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from cohortatlas.describe.effects import style_of
from cohortatlas.plots.figure import add_legend
from cohortatlas.plots.style import FAINT_INK, INK, NEUTRAL, PAGE_WIDTH
from cohortatlas.plots.text import shorten

LINE_INCHES, PANEL_INCHES = 0.17, 0.75
RATIO_TICKS = ((1, 1.1, 1.25, 1.5), (1, 1.5, 2, 3), (1, 2, 5), (1, 3), (1,))
"""Choices of leading digits for a logarithmic axis, the finest first."""


def forest(
    rows: pd.DataFrame,
    label: Callable[[str], str] = str,
    shade: Callable[[str], str] = lambda _: INK,
    series: str = "adjusted",
) -> Canvas:
    """Draw a panel for each outcome and measure, with a line for each term and its numbers.

    Args:
        rows: With the columns of effects.csv. A `reference` column adds the reference's line.
        label: Words a term.
        shade: Gives a term's colour.
        series: The column that tells a term's rows apart; the last of its values is drawn filled.
    """
    parts = [own for _, own in rows.groupby(["outcome", "measure"], sort=False)]
    kinds = sorted(rows[series].unique()) if series == "adjusted" else list(rows[series].unique())
    heights = [PANEL_INCHES + LINE_INCHES * len(_terms(own)) * (len(kinds) + 0.4) for own in parts]
    canvas = Canvas(figsize=(PAGE_WIDTH, sum(heights)), layout="constrained")
    axes = canvas.subplots(len(parts), height_ratios=heights, squeeze=False)[:, 0]
    for ax, own in zip(axes, parts, strict=True):
        _draw_panel(ax, own, label, shade, series, kinds)
    if len(kinds) > 1:
        names = {False: "Crude", True: "Adjusted"} if series == "adjusted" else {}
        keys = [
            Line2D(
                [],
                [],
                label=names.get(kind, shorten(str(kind), 30)),
                **_marker(at, len(kinds), INK),
            )
            for at, kind in enumerate(kinds)
        ]
        add_legend(canvas, keys)
    return canvas


def _terms(rows: pd.DataFrame) -> list[str]:
    reference = rows["reference"].iloc[:1] if "reference" in rows else []
    return list(dict.fromkeys([*reference, *rows["term"]]))


def _draw_panel(
    ax: Axes,
    rows: pd.DataFrame,
    label: Callable[[str], str],
    shade: Callable[[str], str],
    series: str,
    kinds: Sequence[object],
) -> None:
    measure, terms = str(rows["measure"].iloc[0]), _terms(rows)
    is_ratio = measure.endswith("ratio")
    no_effect = float(is_ratio)
    ax.axvline(no_effect, color=NEUTRAL, linewidth=0.7, zorder=0)
    if "reference" in rows:
        ax.plot(no_effect, 0, "D", color=shade(terms[0]), markersize=4)
        _write(ax, 0, "Reference", FAINT_INK)
    for _, row in rows.iterrows():
        at = kinds.index(row[series])
        y = terms.index(row["term"]) + (at - (len(kinds) - 1) / 2) / (len(kinds) + 0.4)
        value, low, high = (float(row[name]) for name in ("estimate", "low", "high"))
        if np.isnan(value):
            converged = row.get("converged", True)
            words = "Too few people" if pd.isna(converged) or converged else "No estimate"
            _write(ax, y, words, FAINT_INK)
            continue
        colour = shade(row["term"])
        ax.plot([max(low, 1e-3) if is_ratio else low, high], [y, y], color=colour, linewidth=1.1)
        ax.plot(value, y, **_marker(at, len(kinds), colour))
        style = "z" + style_of(row)
        text = f"{value:{style}} ({low:{style}} to {high:{style}})".replace("-", "−")
        _write(ax, y, text, INK if at == len(kinds) - 1 else FAINT_INK)
    if is_ratio:
        _log_axis(ax)
    ax.set_yticks(range(len(terms)), [shorten(label(term), 44) for term in terms])
    ax.set_ylim(len(terms) - 0.5, -0.5)
    ax.set_xlabel(f"{measure.replace('_', ' ').capitalize()} (95% interval)")
    ax.set_title(shorten(str(rows["outcome"].iloc[0]), 70), loc="left")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def _marker(position: int, count: int, colour: str) -> dict:
    is_last = position == count - 1
    return {
        "marker": "s" if is_last else "o^v<>"[position % 5],
        "markersize": 4.5,
        "color": colour,
        "markeredgecolor": colour,
        "markeredgewidth": 0.9,
        "markerfacecolor": colour if is_last else "white",
    }


def _write(ax: Axes, y: float, text: str, colour: str) -> None:
    place = ax.get_yaxis_transform()
    ax.text(1.02, y, text, transform=place, va="center", size=7.5, color=colour)


def _log_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    ax.autoscale_view()
    low, high = ax.get_xlim()
    low, high = min(low, 0.78), max(high, 1.28)
    for digits in RATIO_TICKS[int(high / low > 2.5) :]:
        above = np.outer(10.0 ** np.arange(7), digits).ravel()
        below = [float(f"{1 / tick:.2g}") for tick in above[1:]]
        ticks = [tick for tick in (*below, *above) if low <= tick <= high]
        if len(ticks) <= 8:
            break
    ax.set_xticks(ticks)
    ax.set_xlim(low, high)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}"))
    ax.xaxis.set_minor_locator(NullLocator())
