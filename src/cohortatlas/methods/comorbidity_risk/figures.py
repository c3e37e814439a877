"""The report's figures, drawn from disclosed tables. A figure with nothing to show is left out."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.comorbidity_risk import accuracy_figures, group_figures
from cohortatlas.methods.comorbidity_risk.names import BOOSTING, EVERYONE, LOGISTIC, OURS, TREAT_ALL
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.style import NEUTRAL, colour
from cohortatlas.plots.text import shorten

COLOURS = {OURS: colour(0), LOGISTIC: colour(1), BOOSTING: colour(2), TREAT_ALL: NEUTRAL}
MIN_CURVE_POINTS = 3
SCORE_LABELS = {"auc": "AUC", "brier_skill": "Brier skill", "slope": "Calibration slope"}


def draw(findings: Findings) -> Iterator[Figure]:
    tables = findings.frames()
    drawings = {
        "performance": _performance,
        "calibration": _calibration,
        "decision_curves": _decisions,
        "groups": group_figures.hierarchy,
        "trees": group_figures.tree,
    }
    for outcome in findings.summary["outcomes"]:
        for name, drawing in drawings.items():
            rows = tables[name][tables[name]["outcome"] == outcome]
            if len(rows):
                yield from drawing(outcome, rows)
    yield from group_figures.ranges(tables["groups"])
    yield from accuracy_figures.draw(tables)


def _subgroup_name(by: str, subgroup: str) -> str:
    return "All patients" if by == EVERYONE else shorten(f"{by.capitalize()} {subgroup}", 22)


def _legend(canvas: Canvas, rows: pd.DataFrame) -> None:
    models = rows["model"].unique()
    handles = [Line2D([], [], color=COLOURS[model], label=model.capitalize()) for model in models]
    add_legend(canvas, handles)


def _performance(outcome: str, rows: pd.DataFrame) -> Iterator[Figure]:
    rows = rows.dropna(subset="auc")
    if rows.empty:
        return
    place, subgroups = pd.MultiIndex.from_frame(rows[["by", "subgroup"]]).factorize()
    y = place + 0.22 * (pd.factorize(rows["model"])[0] - 1)
    colours = rows["model"].map(COLOURS).tolist()
    canvas, axes = panels(3, height=1 + 0.3 * len(subgroups), sharey=True)
    for ax, (score, label) in zip(axes, SCORE_LABELS.items(), strict=True):
        ax.hlines(y, rows[f"{score}_low"], rows[f"{score}_high"], colours, linewidth=1)
        ax.scatter(rows[score], y, 9, colours)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.set(xlabel=label, ylim=(len(subgroups) - 0.4, -0.6))
    axes[2].axvline(1, color=NEUTRAL, linewidth=0.6, zorder=0)
    axes[0].set_yticks(range(len(subgroups)), [_subgroup_name(*key) for key in subgroups])
    _legend(canvas, rows)
    caption = (
        f"Predicting {outcome} in test patients, with 95% intervals. Higher is better for the AUC "
        "and Brier skill, and the ideal slope is 1. Subgroups with too few events are left out."
    )
    yield Figure(f"performance_{outcome}", caption, canvas, "performance")


def _by_subgroup(rows: pd.DataFrame) -> tuple[Canvas, list[tuple[Axes, pd.DataFrame]]]:
    parts = rows.groupby(["by", "subgroup"], sort=False)
    canvas, axes = panels(len(parts), columns=3 if len(parts) in (5, 6, 9) else 4, height=2.1)
    for ax, (key, _) in zip(axes, parts, strict=True):
        ax.set_title(_subgroup_name(*key))
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 5, 10]))
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(canvas, rows)
    return canvas, [(ax, part) for ax, (_, part) in zip(axes, parts, strict=True)]


def _calibration(outcome: str, rows: pd.DataFrame) -> Iterator[Figure]:
    canvas, parts = _by_subgroup(rows)
    for ax, part in parts:
        top = max(1.05 * part[["predicted", "observed_high"]].max(axis=None), 0.04)
        ax.plot([0, top], [0, top], color=NEUTRAL, linewidth=0.6)
        for model, points in part.groupby("model", sort=False):
            x, shade, layer = points["predicted"], COLOURS[model], 2 + (model == OURS)
            ax.plot(x, points["observed"], "o-", color=shade, lw=0.8, markersize=2.5, zorder=layer)
            if model == OURS:
                ax.vlines(x, points["observed_low"], points["observed_high"], shade, linewidth=0.8)
        ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk")
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 5, 10]))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.supylabel("Observed risk")
    caption = (
        f"Calibration for {outcome} in test patients, by tenths of predicted risk, merged where "
        f"events are few. Bars are 95% intervals for {OURS}, and the diagonal is perfect."
    )
    yield Figure(f"calibration_{outcome}", caption, canvas, "calibration")


def _decisions(outcome: str, rows: pd.DataFrame) -> Iterator[Figure]:
    subgroups = dict.fromkeys(map(_subgroup_name, rows["by"], rows["subgroup"]))
    # A curve ends where it flags nobody; a line to that point would bridge withheld ones.
    rows = rows[rows["net_benefit"].abs() > 0]
    helps = (rows["model"] == OURS) & (rows["net_benefit"] > 0)
    points = helps.groupby([rows["by"], rows["subgroup"]]).transform("sum")
    rows = rows[points >= MIN_CURVE_POINTS]
    if rows.empty:
        return
    canvas, parts = _by_subgroup(rows)
    for ax, part in parts:
        for model, curve in part.groupby("model", sort=False):
            style = {"color": COLOURS[model], "linewidth": 1, "zorder": 2 + (model == OURS)}
            ax.plot(curve["threshold"], curve["net_benefit"], marker=".", markersize=2, **style)
        top, useful = part["net_benefit"].max(), part[part["net_benefit"] > 0]
        ax.axhline(0, color=NEUTRAL, linewidth=0.6, linestyle=":")
        ax.set(xlim=(0, useful["threshold"].max() + 0.03), ylim=(-0.15 * top, 1.1 * top))
        ax.set_xlabel("Risk threshold")
    canvas.supylabel("Net benefit")
    caption = (
        f"Decision curves for {outcome} in test patients. The dotted line is treating nobody. Points "
        "that rest on a handful of people are left out, and lines pass over them."
    )
    if left_out := [name for name in subgroups if name not in {ax.get_title() for ax, _ in parts}]:
        caption += (
            f" No panel is drawn where {OURS} show a benefit at fewer than {MIN_CURVE_POINTS} "
            f"thresholds that may be published: {'; '.join(left_out)}."
        )
    yield Figure(f"decision_curves_{outcome}", caption, canvas, "decision_curves")
