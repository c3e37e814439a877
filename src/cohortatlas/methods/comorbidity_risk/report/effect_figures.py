"""Figures of what goes with risk: the diseases' effects, and the curves of age and the measures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from scipy.interpolate import CubicSpline

from cohortatlas.methods.comorbidity_risk.report.names import CURVE, LOG_CURVE
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.forest import forest
from cohortatlas.plots.style import NEUTRAL, colour
from cohortatlas.plots.text import shorten, shorten_parts
from cohortatlas.stats.intervals import Z_95

MAX_TERMS = 20


def forests(outcome: str, effects: pd.DataFrame) -> Iterator[Figure]:
    """Draw the diseases' ratios, and then the kept combinations', the highest first."""
    is_joined = effects["term"].str.contains("+", regex=False)
    for name, rows, compared in (
        ("effects", effects[~is_joined], "Each disease against those without it"),
        (
            "combination_effects",
            effects[is_joined],
            "Each kept combination, at all ages, against those with none of its diseases",
        ),
    ):
        if rows["estimate"].isna().all():
            continue
        adjusted = rows[rows["adjusted"]]
        shown = adjusted.sort_values("low", ascending=False)[:MAX_TERMS]
        terms = shown.sort_values("estimate", ascending=False)["term"]
        rows = rows.set_index("term").loc[terms].reset_index()
        canvas = forest(rows, lambda term: shorten_parts(term.split("+"), 44))
        caption = (
            f"{compared}, for {outcome}. Adjusted ratios allow for age, sex and the other diseases."
            + f" These are the {MAX_TERMS} highest lower limits." * (len(adjusted) > MAX_TERMS)
        )
        yield Figure(f"{name}_{outcome}", caption, canvas, "effects")


def curves(outcome: str, model: pd.DataFrame) -> Iterator[Figure]:
    """Draw how the odds of the event change with age and with each measure."""
    rows = model[(model["cause"] == "event") & (model["period"] == 1)]
    rows = rows[rows["kind"].isin([CURVE, LOG_CURVE])]
    # By its place, since it may have a label.
    age = next(iter(rows["term"]), None)
    rows = rows.dropna(subset=["coefficient", "error"])
    parts = [(name, own) for name, own in rows.groupby("term", sort=False) if len(own) > 1]
    if not parts:
        return
    canvas, axes = panels(len(parts), columns=4, height=1.8)
    for ax, (name, own) in zip(axes, parts, strict=True):
        knots, heights, errors = own[["at", "coefficient", "error"]].to_numpy(float).T
        scaled = np.log if own["kind"].iloc[0] == LOG_CURVE else np.asarray
        # Age's last knot lies beyond everyone's age.
        shown = slice(-1) if name == age and len(knots) > 2 else slice(None)
        x = np.linspace(knots[0], knots[shown][-1], 200)
        spline = CubicSpline(scaled(knots), heights, bc_type="natural")
        ax.axhline(1, color=NEUTRAL, linewidth=0.6)
        ax.plot(x, np.exp(spline(scaled(x))), color=colour(0), linewidth=1.3)
        ends = np.exp(heights + np.outer([-Z_95, Z_95], errors))[:, shown]
        ax.vlines(knots[shown], ends[0], ends[1], colour(0), linewidth=0.7)
        ax.set(xlabel=shorten(str(name), 24), yscale="log")
        low, high = min(ends.min(), 0.5) / 1.1, max(ends.max(), 2) * 1.1
        ax.set_ylim(low, high)
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:g}"))
        ax.xaxis.set_major_locator(MaxNLocator(4))
    canvas.supylabel("Odds ratio")
    caption = (
        f"The odds of {outcome} in an interval of follow-up, against the average patient's, with all "
        "else equal. Bars are 95% intervals at the knots. Age's curve is for the first sex, "
        "without diseases."
    )
    yield Figure(f"curves_{outcome}", caption, canvas, "model")
