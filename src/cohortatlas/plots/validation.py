"""Figures that set other cohorts beside the development patients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.findings import Findings
from cohortatlas.describe.scores import DEVELOPMENT, GIVEN, RECALIBRATED, TREAT_ALL
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.forest import forest
from cohortatlas.plots.notes import write_note
from cohortatlas.plots.outcomes import MAX_FOREST_OUTCOMES, GroupStyle
from cohortatlas.plots.style import INK, NEUTRAL, colour, percent
from cohortatlas.plots.text import shorten, wrap

MAX_RISKS, MAX_PROFILES, MAX_DIFFERENCES, PROFILE_FEATURES = 4, 12, 20, 7


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the figures of a validation, for whichever of its tables the findings have."""
    tables = findings.frames()
    if len(tables.get("validation_decisions", ())):
        yield from _risks(tables["validation_calibration"], tables["validation_decisions"])
    if "validation_sizes" in tables:
        style = GroupStyle.of(tables["validation_sizes"])
        if len(style.numbers) > 1:
            yield _sizes(tables["validation_sizes"], tables.get("validation_leaves"), style)
        if "validation_profiles" in tables:
            yield from _profiles(tables["validation_profiles"], style)
        if "validation_effects" in tables:
            yield from _effects(tables["validation_effects"], style)
    if "validation_population" in tables:
        yield from _population(tables["validation_population"])


def _marks(rows: pd.DataFrame) -> dict[str, dict]:
    """Return each cohort's marker: hollow for development, and shaped as in a forest plot."""
    others = [name for name in rows["cohort"].unique() if name != DEVELOPMENT]
    marks = {DEVELOPMENT: {"marker": "o", "color": INK, "markerfacecolor": "white"}}
    marks |= {
        name: {"marker": "s" if name == others[-1] else "^v<>"[at % 4], "color": colour(at)}
        for at, name in enumerate(others)
    }
    common = {"markersize": 4.5, "markeredgewidth": 0.9, "linestyle": "none"}
    return {name: marks[name] | common for name in rows["cohort"].unique()}


def _keys(marks: dict[str, dict]) -> list[Line2D]:
    return [Line2D([], [], label=shorten(name, 30), **mark) for name, mark in marks.items()]


def _in_percent(ax: Axes, *names: str) -> None:
    for axis in (getattr(ax, f"{name}axis") for name in names):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(percent)


def _risks(calibration: pd.DataFrame, decisions: pd.DataFrame) -> Iterator[Figure]:
    styles: dict[str, dict] = {
        GIVEN: {"color": colour(0)},
        RECALIBRATED: {"color": colour(1), "linestyle": "--"},
        TREAT_ALL: {"color": NEUTRAL, "linestyle": ":"},
    }
    pairs = list(decisions.groupby(["cohort", "outcome"], sort=False))[:MAX_RISKS]
    canvas, axes = panels(2 * len(pairs), columns=2, height=2.9)
    for ((cohort, outcome), benefits), left, right in zip(
        pairs, axes[::2], axes[1::2], strict=True
    ):
        points = calibration[
            (calibration["cohort"] == cohort) & (calibration["outcome"] == outcome)
        ]
        points = points.dropna(subset=["predicted", "observed"])
        for name, rows in points.groupby("risks", sort=False):
            left.plot(rows["predicted"], rows["observed"], marker="o", markersize=3, **styles[name])
            if name == GIVEN:
                left.vlines(
                    rows["predicted"],
                    rows["observed_low"],
                    rows["observed_high"],
                    colour(0),
                    linewidth=0.8,
                )
        if points.empty:
            left.text(0.5, 0.8, "Too few events to draw", ha="center", transform=left.transAxes)
        top = min(
            1.08 * points[["predicted", "observed_high"]].to_numpy(float).max(initial=0.01), 1
        )
        left.axline((0, 0), slope=1, color=NEUTRAL, linewidth=0.7, zorder=0)
        left.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Observed risk")
        left.set_title(wrap(f"Calibration: {outcome}, {cohort}", 46, 2), loc="left")
        for name, rows in benefits.groupby("risks", sort=False):
            right.plot(rows["threshold"], rows["net_benefit"], **styles[name])
        best = np.nanmax([0.001, *benefits["net_benefit"]])
        known = benefits[benefits["risks"] != TREAT_ALL].dropna(subset="net_benefit")
        right.axhline(0, color=INK, linewidth=0.7)
        right.set(xlim=(0, np.max([0.1, *known["threshold"]])), ylim=(-0.15 * best, 1.1 * best))
        right.set(xlabel="Threshold of risk", ylabel="Net benefit")
        right.set_title(wrap(f"Decision curve: {outcome}, {cohort}", 46, 2), loc="left")
        _in_percent(left, "x", "y")
        _in_percent(right, "x")
    add_legend(
        canvas, [Line2D([], [], label=name.capitalize(), **own) for name, own in styles.items()]
    )
    caption = (
        "Calibration, with 95% intervals, and decision curves in the validation patients. Recalibrated "
        "risks have an intercept and slope fitted to other patients of the same cohort. Treating "
        "nobody has a net benefit of 0."
    )
    yield Figure("validation_risks", caption, canvas, "validation_calibration")


def _sizes(sizes: pd.DataFrame, leaves: pd.DataFrame | None, style: GroupStyle) -> Figure:
    parts = [("Share of patients", sizes, "share")]
    parts += [] if leaves is None else [("In the class that the leaf predicts", leaves, "rate")]
    marks = _marks(sizes)
    canvas, axes = panels(
        len(parts), height=0.8 + 0.14 * len(style.numbers) * (len(marks) + 0.5), sharey=True
    )
    for ax, (title, rows, value) in zip(axes, parts, strict=True):
        for _, row in rows.iterrows():
            offset = (list(marks).index(row["cohort"]) - (len(marks) - 1) / 2) / (len(marks) + 0.5)
            y, mark = style.numbers.index(row[style.column]) + offset, marks[row["cohort"]]
            ax.plot(
                row[[f"{value}_low", f"{value}_high"]], [y, y], color=mark["color"], linewidth=1
            )
            ax.plot(row[value], y, **mark)
            write_note(ax, row, value, y)
        ax.set_yticks(range(len(style.numbers)), list(map(style.label, style.numbers)))
        ax.set(xlabel=title, xlim=(0, None), ylim=(len(style.numbers) - 0.5, -0.5))
        _in_percent(ax, "x")
    add_legend(canvas, _keys(marks))
    caption = f"Each {style.word} in each cohort, with 95% intervals."
    return Figure("validation_sizes", caption, canvas, "validation_sizes")


def _draw_differences(
    ax: Axes, rows: pd.DataFrame, features: list[str], marks: dict, width: int
) -> None:
    rows = rows[rows["feature"].isin(features)]
    finite = rows["smd"].abs().replace(np.inf, np.nan)
    reach = 1.15 * np.nanmax([0.25, *finite])
    ax.hlines(range(len(features)), -reach, reach, color="#eeeeee", linewidth=0.7, zorder=0)
    for cohort, own in rows.groupby("cohort", sort=False):
        lines = list(map(features.index, own["feature"]))
        ax.plot(own["smd"].clip(-reach, reach), lines, **marks[cohort])
    ax.axvline(0, color=NEUTRAL, linewidth=0.7, zorder=0)
    ax.set_yticks(range(len(features)), [shorten(name, width) for name in features])
    ax.set_ylim(len(features) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _leading(rows: pd.DataFrame, count: int) -> list[str]:
    """Return the features that differ most, and only one of two categories."""
    rows = rows.dropna(subset="smd").sort_values("smd", key=abs, ascending=False, kind="stable")
    rows = rows.drop_duplicates("feature")
    is_mirror = rows.groupby("variable")["feature"].transform("size") == 2
    return rows.loc[~(is_mirror & rows["variable"].duplicated()), "feature"][:count].tolist()


def _profiles(rows: pd.DataFrame, style: GroupStyle) -> Iterator[Figure]:
    marks, first = _marks(rows), rows[rows["cohort"].isin(rows["cohort"][:1])]
    leading = {n: _leading(own, PROFILE_FEATURES) for n, own in first.groupby(style.column)}
    if not (shown := [number for number, features in leading.items() if features][:MAX_PROFILES]):
        return
    canvas, axes = panels(len(shown), columns=2, height=1.9)
    for ax, number in zip(axes, shown, strict=True):
        _draw_differences(ax, rows[rows[style.column] == number], leading[number], marks, 26)
        ax.set_title(style.label(number), loc="left")
        ax.set_xlabel("Standardised difference")
    add_legend(canvas, _keys(marks))
    caption = f"What sets each {style.word} apart from the other patients of its cohort."
    yield Figure("validation_profiles", caption, canvas, "validation_profiles")


def _effects(rows: pd.DataFrame, style: GroupStyle) -> Iterator[Figure]:
    is_adjusted = rows.groupby("cohort")["adjusted"].any().all()
    rows = rows[rows["adjusted"] == is_adjusted]
    estimated = rows[(rows["cohort"] != DEVELOPMENT) & rows["estimate"].notna()]
    if len(shown := estimated["outcome"].unique()[:MAX_FOREST_OUTCOMES]):
        canvas = forest(rows[rows["outcome"].isin(shown)], style.label, style.colour, "cohort")
        caption = f"{'Adjusted' if is_adjusted else 'Crude'} effects on outcomes in each cohort."
        yield Figure("validation_effects", caption, canvas, "validation_effects")


def _population(rows: pd.DataFrame) -> Iterator[Figure]:
    rows = rows[rows["cohort"] != DEVELOPMENT]
    if not (features := _leading(rows, MAX_DIFFERENCES)):
        return
    canvas, (ax,) = panels(height=0.8 + 0.17 * len(features))
    _draw_differences(ax, rows, features, marks := _marks(rows), 44)
    ax.axvspan(-0.1, 0.1, color=NEUTRAL, alpha=0.12, linewidth=0, zorder=0)
    ax.set_xlabel("Standardised difference from the development patients")
    add_legend(canvas, _keys(marks))
    caption = "The largest differences between the populations. Those in the band are negligible."
    yield Figure("validation_population", caption, canvas, "validation_population")
