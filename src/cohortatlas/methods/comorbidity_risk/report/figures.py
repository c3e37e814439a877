"""The report's figures, drawn from disclosed tables. A figure with nothing to show is left out."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cohortatlas.describe.findings import Findings, note_of
from cohortatlas.methods.comorbidity_risk.report import (
    accuracy_figures,
    effect_figures,
    group_figures,
)
from cohortatlas.methods.comorbidity_risk.report.names import (
    BOOSTING,
    EVERYONE,
    IN_FIGURES,
    LOGISTIC,
    OURS,
    TREAT_ALL,
)
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.style import FAINT_INK, NEUTRAL, colour
from cohortatlas.plots.text import shorten

COLOURS = {OURS: colour(0), LOGISTIC: colour(1), BOOSTING: colour(2), TREAT_ALL: NEUTRAL}
MIN_CURVE_POINTS = 3
SCORE_LABELS = {"auc": "AUC", "brier_skill": "Brier skill", "slope": "Calibration slope"}


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the report's figures."""
    tables = findings.frames()
    for outcome in findings.summary["outcomes"]:
        own = {
            name: rows[rows["outcome"] == outcome]
            for name, rows in tables.items()
            if "outcome" in rows
        }
        yield from effect_figures.forests(outcome, own["effects"])
        yield from effect_figures.curves(outcome, own["model"])
        yield from _performance(outcome, own["performance"])
        yield from _calibration(outcome, own["calibration"], own["performance"])
        yield from _decisions(outcome, own["decision_curves"], own["performance"])
        if len(own["groups"]):
            yield from group_figures.hierarchy(outcome, own["groups"])
        if len(own["trees"]):
            yield from group_figures.tree(outcome, own["trees"])
    yield from group_figures.ranges(tables["groups"])
    yield from accuracy_figures.draw(tables)


def _subgroup_name(by: str, subgroup: str) -> str:
    return "All patients" if by == EVERYONE else shorten(f"{by.capitalize()} {subgroup}", 22)


def _events(row: pd.Series) -> str:
    """Word a subgroup's events, such as `≤10 events`, from its row of the performance table."""
    return group_figures.cell(row, "events", ",") + " events"


def _not_drawn(drawn: pd.DataFrame, performance: pd.DataFrame) -> str:
    """Return a sentence that names the subgroups without a panel, if there are any."""
    shown = set(zip(drawn["by"], drawn["subgroup"], strict=True))
    names = [
        f"{_subgroup_name(row['by'], row['subgroup'])} ({_events(row)})"
        for _, row in performance[performance["model"] == OURS].iterrows()
        if (row["by"], row["subgroup"]) not in shown
    ]
    return f" There is too little of a curve to draw for: {'; '.join(names)}." if names else ""


def _legend(canvas: Canvas, rows: pd.DataFrame) -> None:
    models = rows["model"].unique()
    names = {model: IN_FIGURES if model == OURS else model for model in models}
    handles = [
        Line2D([], [], color=COLOURS[m], label=name.capitalize()) for m, name in names.items()
    ]
    add_legend(canvas, handles)


def _performance(outcome: str, rows: pd.DataFrame) -> Iterator[Figure]:
    if rows["auc"].isna().all():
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
    for at, (_, row) in zip(place, rows.iterrows(), strict=True):
        if row["model"] == OURS and pd.isna(row["auc"]):
            style = {"ha": "center", "va": "center", "size": 6.5, "color": FAINT_INK}
            axes[0].text(
                0.5, at, f"{_events(row)}: no score", style, transform=axes[0].get_yaxis_transform()
            )
    axes[2].axvline(1, color=NEUTRAL, linewidth=0.6, zorder=0)
    axes[0].set_yticks(range(len(subgroups)), [_subgroup_name(*key) for key in subgroups])
    _legend(canvas, rows)
    caption = (
        f"Predicting {outcome} in test patients, with 95% intervals. Higher is better for the AUC "
        "and Brier skill, and the ideal slope is 1."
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


def _calibration(outcome: str, rows: pd.DataFrame, performance: pd.DataFrame) -> Iterator[Figure]:
    if rows.empty:
        return
    canvas, parts = _by_subgroup(rows)
    for ax, part in parts:
        top = max(1.05 * part[["predicted", "observed_high"]].max(axis=None), 0.04)
        ax.plot([0, top], [0, top], color=NEUTRAL, linewidth=0.6)
        for model, points in part.groupby("model", sort=False):
            x, shade, layer = points["predicted"], COLOURS[model], 2 + (model == OURS)
            ax.plot(x, points["observed"], "o-", color=shade, lw=0.8, markersize=2.5, zorder=layer)
            if model == OURS:
                ax.vlines(x, points["observed_low"], points["observed_high"], shade, linewidth=0.8)
                for _, point in points.iterrows():
                    if note := note_of(point, "observed"):
                        ax.text(
                            point["predicted"], 0.02 * top, note, size=6, color=shade, rotation=90
                        )
        ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk")
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 5, 10]))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.supylabel("Observed risk")
    caption = (
        f"Calibration for {outcome} in test patients, by tenths of predicted risk, merged where "
        f"events are few. Bars are 95% intervals for the {IN_FIGURES}, and the diagonal is perfect."
        + _not_drawn(rows, performance)
    )
    yield Figure(f"calibration_{outcome}", caption, canvas, "calibration")


def _decisions(outcome: str, rows: pd.DataFrame, performance: pd.DataFrame) -> Iterator[Figure]:
    # A curve ends where it would treat nobody, or too few for its benefit to be shown.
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
        f"Decision curves for {outcome} in test patients. The dotted line is treating nobody. A curve "
        "ends where it would treat too few people." + _not_drawn(rows, performance)
    )
    yield Figure(f"decision_curves_{outcome}", caption, canvas, "decision_curves")
