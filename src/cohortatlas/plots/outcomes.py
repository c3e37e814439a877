"""Figures of outcomes by cluster or leaf: curves with numbers at risk, rates, and forest plots."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.curves import RISK
from cohortatlas.describe.findings import Findings, note_of
from cohortatlas.describe.groups import WORDS
from cohortatlas.describe.outcome_findings import FINE_CURVES
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.forest import forest
from cohortatlas.plots.notes import write_note
from cohortatlas.plots.style import INK, PAGE_WIDTH, cluster_colour, colour, percent
from cohortatlas.plots.text import shorten, wrap

MAX_CURVES, MAX_FOREST_OUTCOMES, MAX_PANELS = 4, 6, 12
MAX_BANDS = 6
"""With more groups, their intervals would hide the curves."""
LEVELS = {"outcome_risks": "risk", "outcome_rates": "rate", "outcome_means": "mean"}


@dataclass(frozen=True)
class GroupStyle:
    """The names and colours of a table's clusters or leaves."""

    column: str
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "GroupStyle":
        """Find the groups in a table that has a column of them."""
        column = next(name for name in WORDS if name in rows)
        return cls(column, tuple(sorted(set(rows[column]))))

    @property
    def word(self) -> str:
        """Return what a caption calls one group."""
        return WORDS[self.column]

    def label(self, number: int | str) -> str:
        """Return a group's name, such as `Cluster 2`."""
        return f"{self.word.capitalize()} {number}"

    def colour(self, number: int | str) -> str:
        """Return a group's colour. A cluster's is the same in every figure."""
        if self.column == "leaf" and int(number) in self.numbers:
            return colour(self.numbers.index(int(number)))
        return cluster_colour(int(number))


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the figures of outcomes, if the findings have their tables."""
    tables = findings.frames()
    if not (levels := [name for name in LEVELS if name in tables]):
        return
    style = GroupStyle.of(tables[levels[0]])
    if len(points := tables.get("outcome_curves", pd.DataFrame())):
        note = "Lines join estimates at round times, and skip those with too few events since the last."
        yield from _curves("outcome_curves", points, tables, style, note)
    if "effects" in tables:
        rows = tables["effects"]
        shown = rows.loc[rows["estimate"].notna(), "outcome"].unique()[:MAX_FOREST_OUTCOMES]
        if len(shown):
            caption = f"Effects on outcomes, each {style.word} against the largest."
            canvas = forest(rows[rows["outcome"].isin(shown)], style.label, style.colour)
            yield Figure("effects", caption, canvas, "effects")
    if plain := [name for name in levels if name != "outcome_risks"]:
        caption = f"Outcomes by {style.word}, with 95% intervals."
        yield Figure("outcome_levels", caption, _levels(tables, plain, style), plain[0])


def draw_private(findings: Findings) -> Iterator[Figure]:
    """Yield the curves with a step at each event, which tells of individuals."""
    if (points := findings.private.get(FINE_CURVES)) is not None:
        note = "Each step is the time of someone's event."
        yield from _curves(FINE_CURVES, points, findings.frames(), GroupStyle.of(points), note)


def _curves(
    name: str, points: pd.DataFrame, tables: dict[str, pd.DataFrame], style: GroupStyle, note: str
) -> Iterator[Figure]:
    is_private, risks = name == FINE_CURVES, tables["outcome_risks"]
    for position, outcome in enumerate(points["outcome"].unique()[:MAX_CURVES]):
        own, at_risk, ends = (
            rows[rows["outcome"] == outcome] for rows in (points, tables["numbers_at_risk"], risks)
        )
        lines = 0.35 + 0.16 * len(style.numbers)
        canvas = Canvas(figsize=(PAGE_WIDTH, 3.1 + lines), layout="constrained")
        ax, below = canvas.subplots(2, sharex=True, height_ratios=[2.7, lines])
        for number, rows in own.groupby(style.column):
            _draw_curve(ax, rows, style.colour(number), is_private, len(style.numbers) <= MAX_BANDS)
        times = _draw_at_risk(below, at_risk, style)
        unit = str(at_risk["unit"].iloc[0])
        ax.set_xticks(times, [f"{time:,g}" for time in times])
        ax.tick_params(labelbottom=True)
        ax.set(xlim=(-0.045 * times[-1], 1.045 * at_risk["time"].max()), ylim=(0, None))
        ax.set_xlabel(f"Follow-up ({shorten(unit)})")
        ax.set_ylabel(wrap(f"Cumulative risk of {outcome}", 42, 2))
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(percent)
        drawn, keys = set(own.dropna(subset="risk")[style.column]), []
        for number in style.numbers:
            label = style.label(number) + " (too few to draw)" * (number not in drawn)
            keys.append(Line2D([], [], color=style.colour(number), label=label, linewidth=1.6))
        add_legend(canvas, keys)
        deaths = ends.filter(like="competing_deaths").notna().any(axis=None)
        kind = "Aalen-Johansen, with death competing" if deaths else "Kaplan-Meier"
        bands = ", with 95% intervals" * (len(style.numbers) <= MAX_BANDS)
        caption = f"Cumulative risk of {outcome} by {style.word} ({kind}){bands}. {note}"
        suffix = f"_{position + 1}" * (position > 0)
        yield Figure(name + suffix, caption, canvas, own if is_private else name)


def _draw_curve(ax: Axes, rows: pd.DataFrame, shade: str, in_steps: bool, has_band: bool) -> None:
    if (rows := rows.dropna(subset="risk")).empty:
        return
    time, risk, low, high = (np.r_[0, rows[name].to_numpy(float)] for name in ("time", *RISK))
    if in_steps:
        ax.step(time, risk, where="post", color=shade, linewidth=1.2)
    else:
        # Rounding the counts can make a risk dip.
        risk = np.maximum.accumulate(risk)
        ax.plot(
            time, risk, "o-", color=shade, linewidth=1.3, markersize=3, markevery=slice(1, None)
        )
    if has_band:
        step = "post" if in_steps else None
        ax.fill_between(time, low, high, step=step, color=shade, alpha=0.14, linewidth=0)  # type: ignore[arg-type]


def _draw_at_risk(ax: Axes, rows: pd.DataFrame, style: GroupStyle) -> np.ndarray:
    """Write the numbers at risk, and return the times at which they stand."""
    times = np.unique(rows["time"])
    times = times[:: 1 + (len(times) > 7)]
    for _, row in rows[rows["time"].isin(times)].iterrows():
        text = note_of(row, "at_risk").removesuffix(" people") or f"{row['at_risk']:,}"
        line = style.numbers.index(row[style.column])
        ax.text(row["time"], line, text, ha="center", va="center", size=7.5, color=INK)
    ax.set_yticks(range(len(style.numbers)), list(map(style.label, style.numbers)))
    ax.set_ylim(len(style.numbers) - 0.5, -0.5)
    ax.set_title("Number at risk", loc="left", size=8)
    ax.tick_params(length=0, labelbottom=False)
    ax.spines[:].set_visible(False)
    return times


def _levels(tables: dict[str, pd.DataFrame], names: list[str], style: GroupStyle) -> Canvas:
    parts = [
        (str(outcome), rows, LEVELS[name])
        for name in names
        for outcome, rows in tables[name].groupby("outcome", sort=False)
    ]
    parts = [part for part in parts if part[1][part[2]].notna().any()][:MAX_PANELS] or parts[:1]
    canvas, axes = panels(len(parts), height=1.1 + 0.22 * len(style.numbers), sharey=True)
    for ax, (outcome, rows, value) in zip(axes, parts, strict=True):
        lines = [style.numbers.index(number) for number in rows[style.column]]
        shades = list(map(style.colour, rows[style.column]))
        ax.hlines(lines, rows[f"{value}_low"], rows[f"{value}_high"], shades)
        ax.scatter(rows[value], lines, 22, shades)
        for line, (_, row) in zip(lines, rows.iterrows(), strict=True):
            write_note(ax, row, value, line)
        ax.set(title=wrap(outcome, 28, 2), xlabel=value.capitalize())
        ax.set_yticks(range(len(style.numbers)), list(map(style.label, style.numbers)))
        ax.set_ylim(len(style.numbers) - 0.4, -0.6)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if value == "rate":
            ax.set_xlim(left=0)
            ax.xaxis.set_major_formatter(percent)
    return canvas
