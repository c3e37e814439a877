"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.latent_map.fit.choice import UNDERFITTED
from cohortatlas.methods.latent_map.fit.grid import AUTOENCODER, ENCODER, layers_text
from cohortatlas.methods.latent_map.report import map_figures
from cohortatlas.methods.latent_map.report.comparison import IDENTITY
from cohortatlas.methods.latent_map.risk import INTERACTIONS, LOGISTIC, ON_THE_MAP, SPLINES
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.maps import say_too_few
from cohortatlas.plots.style import INK, NEUTRAL, colour, percent
from cohortatlas.plots.text import shorten

BASELINE_MARKERS = {"PCA": "s", "t-SNE": "^", "UMAP": "D"}
RISK_SOURCES = [ON_THE_MAP, LOGISTIC, SPLINES, INTERACTIONS]
ACTIVATIONS = {"relu": "ReLU", "sigmoid": "Sigmoid"}


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the maps, calibration, the front of settings and the Shepard diagrams."""
    tables = findings.frames()
    outline = tables["map"]
    yield map_figures.patient_map(outline)
    if "mean_maps" in tables:
        yield from map_figures.mean_maps(tables["mean_maps"], outline)
    if len(risks := tables.get("risk_maps", outline[:0])):
        yield from map_figures.density_maps(risks, outline)
        yield map_figures.risk_maps(risks, outline)
    if len(tables.get("calibration", [])):
        yield _calibration(tables["calibration"], tables["risk"])
    yield _front(tables["grid"], findings.summary)
    if tables["grid"]["auc"].notna().any():
        yield _trade_off(tables["grid"], findings.summary)
    yield _shepard(tables["shepard"], tables["comparison"])


def map_titles(comparison: pd.DataFrame) -> dict[str, str]:
    """Return each distinct map's title, by its first name; a network may have several roles."""
    titles = {}
    comparison = comparison.reindex(columns=["map", *IDENTITY])
    setting = comparison.groupby(IDENTITY, dropna=False).ngroup()
    identity = comparison["map"].where(comparison[IDENTITY].isna().all(axis=1), setting)
    for _, same in comparison.groupby(identity, sort=False):
        row, title = same.iloc[0], ", ".join([same["map"].iloc[0], *same["map"][1:].str.lower()])
        if pd.notna(row["layers"]):
            layers = layers_text(row["layers"]).replace(", ", ",\N{NO-BREAK SPACE}")
            title += f"\n{ACTIVATIONS[row['activation']]}, {layers}"
        elif pd.notna(row["label_weight"]):
            title += f"\nEncoder, label weight {row['label_weight']:g}"
        titles[row["map"]] = title
    return titles


def label_shepard_axes(canvas: Canvas) -> None:
    """Label the axes that the panels of a Shepard diagram share."""
    canvas.supxlabel("Distance between scaled features")
    canvas.supylabel("Distance on the map")


def _score_text(score: float) -> str:
    return f"{score:.2f}" if pd.notna(score) else "withheld"


def _front(grid: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    by_density = grid["gmm_ratio"][grid["on_front"]].notna().any()
    score = "gmm_ratio" if by_density else "trustworthiness"
    canvas, (ax,) = panels(height=4.4)
    is_untrained = grid["ruled_out"] == UNDERFITTED

    def mark(rows: pd.DataFrame, size: float, **style: Any) -> None:
        if len(rows):
            ax.scatter(rows["spearman"], rows[score], size, **style)

    for position, (activation, label) in enumerate(ACTIVATIONS.items()):
        rows = grid[(grid["activation"] == activation) & ~is_untrained]
        mark(rows, 12, color=colour(position), alpha=0.6, linewidths=0, label=label)
    mark(grid[grid["map"] == ENCODER], 22, color=colour(2), marker="P", label="Encoders", zorder=3)
    for name, marker in BASELINE_MARKERS.items():
        mark(grid[grid["map"] == name], 36, color=INK, marker=marker, label=name, zorder=3)
    mark(grid[grid["chosen"]], 130, color="none", edgecolors=INK, label="Chosen", zorder=4)
    papers = grid[grid["by_papers_rule"] & ~grid["chosen"]]
    mark(papers, 90, color="none", edgecolors=INK, marker="s", label="Paper's rule", zorder=4)
    if by_density:
        front = grid[grid["on_front"]].sort_values("spearman")
        ax.step(front["spearman"], front[score], color=INK, linewidth=0.8, label="Front")
        ax.axvline(summary["min_spearman"], color=NEUTRAL, linestyle=":", label="Lowest allowed")
    if grid["spearman"].isna().all():
        say_too_few(ax)
    ax.set_xlabel("Spearman correlation of distances (higher is better)")
    focus = shorten(str(summary["focus"]), 24)
    ax.set_ylabel(f"GMM ratio of {focus} (lower is tighter)" if by_density else "Trustworthiness")
    add_legend(canvas, ax.get_legend_handles_labels()[0])
    caption = "The settings on validation patients, without those that are a line or undertrained."
    if by_density:
        caption += " No autoencoder is better than one on the front in both respects."
    return Figure("front", caption, canvas, "grid")


def _trade_off(grid: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    canvas, (ax,) = panels(height=4.4)
    grid = grid.dropna(subset="auc")
    encoders = grid[grid["map"] == ENCODER]
    styles: dict[str, dict[str, Any]] = {
        "Autoencoders": {"rows": grid["map"] == AUTOENCODER, "s": 12, "color": colour(0)},
        "Encoders": {"rows": grid["map"] == ENCODER, "s": 22, "color": colour(2), "marker": "P"},
        **{
            name: {"rows": grid["map"] == name, "s": 36, "color": INK, "marker": marker}
            for name, marker in BASELINE_MARKERS.items()
        },
        "Chosen": {"rows": grid["chosen"], "s": 130, "color": "none", "edgecolors": INK},
    }
    for label, style in styles.items():
        if len(rows := grid[style.pop("rows")]):
            ax.scatter(rows["spearman"], rows["auc"], label=label, zorder=3, **style)
    ax.plot(encoders["spearman"], encoders["auc"], color=colour(2), linewidth=0.6)
    ax.axvline(summary["min_spearman"], color=NEUTRAL, linestyle=":", label="Lowest allowed")
    ax.set_xlabel("Spearman correlation of distances (higher is better)")
    ax.set_ylabel(f"Neighbours' AUC for {shorten(str(summary['focus']), 24)}")
    add_legend(canvas, ax.get_legend_handles_labels()[0])
    caption = (
        "The candidates for the map, on validation patients. The line joins the encoders in order "
        "of how much the labels counted in their training."
    )
    return Figure("trade_off", caption, canvas, "grid")


def _shepard(bands: pd.DataFrame, comparison: pd.DataFrame) -> Figure:
    titles, spearman = map_titles(comparison), comparison.set_index("map")["spearman"]
    canvas, axes = map_figures.map_panels(len(titles), sharex=True)
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        rows = bands[bands["map"] == name]
        x = rows["feature_distance"]
        for low, high in (("p5", "p95"), ("q1", "q3")):
            ax.fill_between(x, rows[low], rows[high], color=colour(0), alpha=0.25, linewidth=0)
        ax.plot(x, rows["median"], ".-", color=colour(0), markersize=3)
        if rows.empty:
            say_too_few(ax)
        text = f"Spearman {_score_text(spearman[name])}"
        ax.text(0.04, 0.96, text, va="top", size=7.5, transform=ax.transAxes)
        ax.set(title=map_figures.panel_title(title, len(axes)), xlim=(0, None), ylim=(0, None))
    label_shepard_axes(canvas)
    caption = (
        "Shepard diagrams for pairs of test patients: the median, with the middle 50% and 90%. The "
        "narrower the band, the better the map keeps distances."
    )
    return Figure("shepard", caption, canvas, "shepard", "Figure 3, A to C")


def _calibration(groups: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    by_phenotype = list(groups.groupby("phenotype", sort=False))[: map_figures.MAX_PANELS]
    scores, keys = scores.set_index(["phenotype", "risk_from"]), dict[object, Any]()
    canvas, axes = map_figures.map_panels(len(by_phenotype))
    for ax, (name, both) in zip(axes, by_phenotype, strict=True):
        for source, rows in both.groupby("risk_from", sort=False):
            ink: dict[str, Any] = {"color": colour(RISK_SOURCES.index(source))}
            if scores.loc[(name, source), "shown"]:
                ends = rows["observed_low"], rows["observed_high"]
                ax.vlines(rows["predicted"], *ends, linewidth=0.8, **ink)
            ax.plot(rows["predicted"], rows["observed"], ".-", label=source.capitalize(), **ink)
        lines = ax.get_legend_handles_labels()[0]
        keys |= {line.get_label(): line for line in lines}
        texts = [
            f"AUC {_score_text(row['auc'])}{', shown' * bool(row['shown'])}"
            for row in (scores.loc[name, source] for source in both["risk_from"].unique())
        ]
        ax.legend(
            lines, texts, loc="lower right", handlelength=1, borderaxespad=0, labelspacing=0.2
        )
        top = min(1, 1.1 * both[["predicted", "observed_high"]].max(axis=None))
        ax.set_title(map_figures.panel_title(str(name), len(axes)))
        ax.axline((0, 0), slope=1, color=NEUTRAL, linestyle=":", linewidth=0.8)
        ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(percent)
    canvas.supylabel("Observed rate")
    add_legend(canvas, list(keys.values()))
    caption = (
        "Calibration among test patients, with 95% intervals for the risk that patients are shown. "
        "The dotted line is perfect."
    )
    return Figure("calibration", caption, canvas, "calibration")
