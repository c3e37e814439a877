"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cohortatlas.clustering.latent_classes import COVARIANCES
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.stable_clusters.report.tables import STRATA
from cohortatlas.plots.differences import draw_differences, largest_differences
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.maps import cluster_legend, draw_cluster_cells
from cohortatlas.plots.notes import write_note
from cohortatlas.plots.style import INK, NEUTRAL, cluster_colour, colour, percent
from cohortatlas.plots.text import wrap

TOP_FEATURES = 8
MAX_OUTCOME_PANELS = 8


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the report's figures, whatever the verdict."""
    tables, parts = findings.frames(), Parts.of(findings)
    yield _map(tables["maps"], parts, findings.summary["saved_fold"], findings.summary["map"])
    yield _agreement(tables["grid"])
    if parts.k > 1:
        yield _sizes_and_outcomes(tables["clusters"], tables.get("outcomes"), parts)
        yield _distinguishing_features(tables["cluster_characteristics"], parts)
    yield _fold_maps(tables["maps"], parts)


@dataclass(frozen=True)
class Parts:
    """What figures call the parts of the division, and the patients who are described."""

    k: int
    are_strata: bool
    who: str

    @classmethod
    def of(cls, findings: Findings) -> Self:
        """Read them from the summary."""
        summary = findings.summary
        who = "all patients" if summary["cross_fitted"] else "test patients"
        return cls(summary["n_parts"], summary["verdict"] == "none", who)

    @property
    def word(self) -> str:
        return "stratum" if self.are_strata else "cluster"

    @property
    def names(self) -> dict[int, str]:
        return {c: f"{self.word.capitalize()} {c}" for c in range(1, self.k + 1)}

    @property
    def caution(self) -> str:
        return f" {STRATA}" * self.are_strata

    @property
    def fold_caption(self) -> str:
        return f"Each fold's own map, with each {self.word} matched to the saved one.{self.caution}"


def fold_panels(names: list[str], parts: Parts) -> tuple[Canvas, list[Axes]]:
    """Return axes for each fold's training and test maps, side by side on one scale."""
    canvas, axes = panels(len(names), columns=4, height=1.9)
    for training, test in zip(axes[::2], axes[1::2], strict=False):
        test.sharex(training)
        test.sharey(training)
    for ax, name in zip(axes, names, strict=False):
        ax.set_title(name)
    cluster_legend(canvas, parts.names)
    return canvas, axes


def _map(cells: pd.DataFrame, parts: Parts, fold: int, kind: str) -> Figure:
    canvas, axes = panels(2, height=3.7, sharex=True, sharey=True)
    for ax, part in zip(axes, ("training", "test"), strict=True):
        draw_cluster_cells(ax, cells[cells["panel"] == f"Fold {fold}, {part}"])
        ax.set_title(f"{part.capitalize()} patients")
    cluster_legend(canvas, parts.names)
    caption = (
        f"The saved map.{parts.caution} Each place has the colour of its commonest {parts.word}, and "
        "is paler where patients are fewer. Places with too few are left out. Test patients are "
        "fewer, so their map is coarser."
    )
    if kind != "PCA":
        caption += (
            " They are placed among their nearest training patients, which draws them inwards. UMAP "
            "also makes islands of patients who share a flag, so an island need not be a cluster."
        )
    return Figure("map", caption, canvas, "maps", "Figures 3 and 6 to 9")


def _fold_maps(cells: pd.DataFrame, parts: Parts) -> Figure:
    names = [name for name in cells["panel"].unique() if name.startswith("Fold")]
    canvas, axes = fold_panels(names, parts)
    for ax, name in zip(axes, names or [""], strict=True):
        draw_cluster_cells(ax, cells[cells["panel"] == name])
    return Figure("fold_maps", parts.fold_caption, canvas, "maps", "Figure 10")


def _agreement(grid: pd.DataFrame) -> Figure:
    scores = {"pairwise_ari": "ARI between folds", "ari_to_truth": "ARI to the known classes"}
    scores = {column: label for column, label in scores.items() if column in grid}
    sizes, distances = (
        sorted(grid[name].dropna().unique()) for name in ("n_neighbors", "min_dist")
    )
    titles = [*(f"{size} neighbours" for size in sizes), "Latent classes"]
    canvas, axes = panels(len(scores) * len(titles), len(titles), height=2.4, sharey=True)
    for row, (score, label) in enumerate(scores.items()):
        own = axes[row * len(titles) :][: len(titles)]
        for ax, size in zip(own, sizes, strict=False):
            settings = grid[grid["n_neighbors"] == size].groupby(["min_dist", "assignment"])
            for (distance, assignment), rows in settings:
                style = "-" if assignment == "map" else "--"
                _curve(ax, rows, score, colour(distances.index(distance)), style)
        for number, covariance in enumerate(COVARIANCES, start=len(distances)):
            _curve(own[-1], grid[grid["covariance"] == covariance], score, colour(number), "-")
        for ax, title in zip(own, titles, strict=True):
            _curve(ax, grid[grid["map"] == "PCA"], score, NEUTRAL, ":")
            ax.set(title=title if row == 0 else "", ylim=(-0.04, 1.06))
            ax.set_xlabel("Number of clusters" if row == len(scores) - 1 else "")
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        own[0].set_ylabel(label)
    kinds = [*(f"min_dist {d:g}" for d in distances), *map(str.capitalize, COVARIANCES)]
    handles = [Line2D([], [], color=colour(i), label=kind) for i, kind in enumerate(kinds)]
    if sizes:
        handles.append(Line2D([], [], color=INK, linestyle="-", label="Assigned on the map"))
        handles.append(Line2D([], [], color=INK, linestyle="--", label="Assigned by features"))
    handles.append(Line2D([], [], color=NEUTRAL, linestyle=":", label="PCA"))
    add_legend(canvas, handles)
    caption = (
        "Adjusted Rand index (ARI) on held-out patients. Dots mark settings that were not ruled "
        "out, and a ring marks the chosen one."
    )
    return Figure("agreement", caption, canvas, "grid", "Figures 4 and 5")


def _curve(ax: Axes, rows: pd.DataFrame, score: str, shade: str, style: str) -> None:
    ax.plot(rows["k"], rows[score], color=shade, linestyle=style, linewidth=0.9)
    allowed, chosen = rows[rows["ruled_out"].isna()], rows[rows["chosen"]]
    ax.scatter(allowed["k"], allowed[score], 5, shade)
    ax.scatter(chosen["k"], chosen[score], 70, "none", edgecolors=INK, zorder=3)


def _sizes_and_outcomes(
    clusters: pd.DataFrame, outcomes: pd.DataFrame | None, parts: Parts
) -> Figure:
    shown = [("Share of patients", clusters, "share")]
    if outcomes is not None:
        by_outcome = _without_mirror_images(outcomes).groupby("outcome", sort=False)
        shown += [(str(name), rows, "rate") for name, rows in by_outcome]
    shown = shown[: MAX_OUTCOME_PANELS + 1]
    canvas, axes = panels(len(shown), height=1 + 0.22 * len(clusters), sharey=True)
    for ax, (title, rows, value) in zip(axes, shown, strict=True):
        colours = [cluster_colour(cluster) for cluster in rows["cluster"]]
        ax.hlines(rows["cluster"], rows[f"{value}_low"], rows[f"{value}_high"], colours)
        ax.scatter(rows[value], rows["cluster"], 22, colours)
        for _, row in rows.iterrows():
            write_note(ax, row, value, row["cluster"])
        ax.set(title=wrap(title, 28, 2), ylim=(len(clusters) + 0.6, 0.4))
        ax.set_yticks(clusters["cluster"], parts.names.values())
        ax.set_xlim(left=0)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(percent)
    subject = "Sizes" if outcomes is None else "Sizes and outcome rates"
    caption = f"{subject} among {parts.who}, with 95% intervals.{parts.caution}"
    numbers = "clusters" if outcomes is None else "outcomes"
    return Figure("sizes_and_outcomes", caption, canvas, numbers, "Section 4.2")


def _without_mirror_images(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Of an outcome's two categories, the rarer says it all."""
    rates = outcomes.groupby(["variable", "outcome"])["rate"].mean().sort_values().reset_index()
    of_two = rates.groupby("variable")["outcome"].transform("size") == 2
    commoner = rates.loc[of_two & rates["variable"].duplicated(), "outcome"]
    return outcomes[~outcomes["outcome"].isin(commoner)]


def _distinguishing_features(characteristics: pd.DataFrame, parts: Parts) -> Figure:
    k = parts.k
    canvas, axes = panels(k, columns=2, height=1.7 + 0.3 / ((k + 1) // 2), sharex=True)
    for cluster, ax in enumerate(axes, start=1):
        rows = characteristics[characteristics["group"] == str(cluster)]
        draw_differences(ax, largest_differences(rows, TOP_FEATURES), cluster_colour(cluster), 32)
        ax.set_title(parts.names[cluster])
        ax.tick_params(labelbottom=True)
    canvas.supxlabel("Standardised difference from all other patients")
    caption = (
        f"The features that set each {parts.word} apart among {parts.who}.{parts.caution} Where a "
        "count is suppressed, the bar is the least that the difference can be; an arrow marks one "
        "that has no limit."
    )
    return Figure(
        "distinguishing_features", caption, canvas, "cluster_characteristics", "Section 3.5"
    )
