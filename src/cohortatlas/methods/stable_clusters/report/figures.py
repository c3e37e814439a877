"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.findings import Findings
from cohortatlas.plots.differences import draw_differences, largest_differences
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.maps import cluster_legend, draw_cluster_cells
from cohortatlas.plots.notes import write_note
from cohortatlas.plots.style import INK, NEUTRAL, cluster_colour, colour, percent
from cohortatlas.plots.text import wrap

TOP_FEATURES = 8
MAX_OUTCOME_PANELS = 8
NO_CLUSTERS = "No clusters were found, whatever shapes the map suggests."


def draw(findings: Findings) -> Iterator[Figure]:
    tables = findings.frames()
    k, fold = findings.summary["n_clusters"], findings.summary["saved_fold"]
    yield _map(tables["maps"], k, fold, findings.summary["map"])
    yield _agreement(tables["grid"])
    if k > 1:
        yield _sizes_and_outcomes(tables["clusters"], tables.get("outcomes"))
        yield _distinguishing_features(tables["cluster_characteristics"], k)
    yield _fold_maps(tables["maps"], k)


def cluster_names(k: int) -> dict[int, str]:
    return {c: f"Cluster {c}" for c in range(1, k + 1)}


def fold_panels(names: list[str], k: int) -> tuple[Canvas, list[Axes]]:
    """Each fold's training and test maps side by side, on one scale."""
    canvas, axes = panels(len(names), columns=4, height=1.9)
    for training, test in zip(axes[::2], axes[1::2], strict=False):
        test.sharex(training)
        test.sharey(training)
    for ax, name in zip(axes, names, strict=False):
        ax.set_title(name)
    if k > 1:
        cluster_legend(canvas, cluster_names(k))
    return canvas, axes


def fold_caption(k: int) -> str:
    matched = (
        ", with its clusters matched to those of the saved fold." if k > 1 else f". {NO_CLUSTERS}"
    )
    return f"Each fold's own map{matched}"


def _map(cells: pd.DataFrame, k: int, fold: int, kind: str) -> Figure:
    canvas, axes = panels(2, height=3.7, sharex=True, sharey=True)
    for ax, part in zip(axes, ("training", "test"), strict=True):
        draw_cluster_cells(ax, cells[cells["panel"] == f"Fold {fold}, {part}"])
        ax.set_title(f"{part.capitalize()} patients")
    if k > 1:
        cluster_legend(canvas, cluster_names(k))
    colours = "Each cell has the colour of its commonest cluster." if k > 1 else NO_CLUSTERS
    caption = (
        f"The saved map. {colours} Paler cells hold fewer patients, and those with too few are left "
        "out. Test patients are fewer, so their cells are larger."
    )
    if kind != "PCA":
        caption += (
            " They are placed among their nearest training patients, which draws them inwards."
        )
    return Figure("map", caption, canvas, "maps", "Figures 3 and 6 to 9")


def _fold_maps(cells: pd.DataFrame, k: int) -> Figure:
    names = [name for name in cells["panel"].unique() if name.startswith("Fold")]
    canvas, axes = fold_panels(names, k)
    for ax, name in zip(axes, names or [""], strict=True):
        draw_cluster_cells(ax, cells[cells["panel"] == name])
    return Figure("fold_maps", fold_caption(k), canvas, "maps", "Figure 10")


def _agreement(grid: pd.DataFrame) -> Figure:
    scores = {"pairwise_ari": "ARI between folds", "ari_to_truth": "ARI to the known classes"}
    scores = {column: label for column, label in scores.items() if column in grid}
    sizes, distances = (
        sorted(grid[name].dropna().unique()) for name in ("n_neighbors", "min_dist")
    )
    canvas, axes = panels(
        len(scores) * len(sizes), len(sizes), height=2.4, sharex=True, sharey=True
    )
    for row, (score, label) in enumerate(scores.items()):
        for ax, size in zip(axes[row * len(sizes) :], sizes, strict=False):
            _curve(ax, grid[grid["map"] == "PCA"], score, NEUTRAL, ":")
            settings = grid[grid["n_neighbors"] == size].groupby(["min_dist", "assignment"])
            for (distance, assignment), rows in settings:
                style = "-" if assignment == "map" else "--"
                _curve(ax, rows, score, colour(distances.index(distance)), style)
            ax.set(title=f"{size} neighbours" if row == 0 else "", ylim=(-0.04, 1.06))
            ax.set_xlabel("Number of clusters" if row == len(scores) - 1 else "")
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes[row * len(sizes)].set_ylabel(label)
    handles = [
        Line2D([], [], color=colour(i), label=f"min_dist {d:g}") for i, d in enumerate(distances)
    ]
    handles += [
        Line2D([], [], color=INK, linestyle="-", label="Assigned on the map"),
        Line2D([], [], color=INK, linestyle="--", label="Assigned by features"),
        Line2D([], [], color=NEUTRAL, linestyle=":", label="PCA"),
    ]
    add_legend(canvas, handles)
    caption = (
        "Adjusted Rand index (ARI) on validation patients. Dots mark settings that were not ruled "
        "out, and a ring marks the chosen one, if any."
    )
    return Figure("agreement", caption, canvas, "grid", "Figures 4 and 5")


def _curve(ax: Axes, rows: pd.DataFrame, score: str, shade: str, style: str) -> None:
    ax.plot(rows["k"], rows[score], color=shade, linestyle=style, linewidth=0.9)
    allowed, chosen = rows[rows["ruled_out"].isna()], rows[rows["chosen"]]
    ax.scatter(allowed["k"], allowed[score], 5, shade)
    ax.scatter(chosen["k"], chosen[score], 70, "none", edgecolors=INK, zorder=3)


def _sizes_and_outcomes(clusters: pd.DataFrame, outcomes: pd.DataFrame | None) -> Figure:
    parts = [("Share of patients", clusters, "share")]
    if outcomes is not None:
        by_outcome = _without_mirror_images(outcomes).groupby("outcome", sort=False)
        parts += [(str(name), rows, "rate") for name, rows in by_outcome]
    parts = parts[: MAX_OUTCOME_PANELS + 1]
    canvas, axes = panels(len(parts), height=1 + 0.22 * len(clusters), sharey=True)
    for ax, (title, rows, value) in zip(axes, parts, strict=True):
        colours = [cluster_colour(cluster) for cluster in rows["cluster"]]
        ax.hlines(rows["cluster"], rows[f"{value}_low"], rows[f"{value}_high"], colours)
        ax.scatter(rows[value], rows["cluster"], 22, colours)
        for _, row in rows.iterrows():
            write_note(ax, row, value, row["cluster"])
        ax.set(title=wrap(title, 28, 2), ylim=(len(clusters) + 0.6, 0.4))
        ax.set_yticks(clusters["cluster"], cluster_names(len(clusters)).values())
        ax.set_xlim(left=0)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(percent)
    subject = "Cluster sizes" if outcomes is None else "Cluster sizes and outcome rates"
    caption = f"{subject} among test patients, with 95% intervals."
    numbers = "clusters" if outcomes is None else "outcomes"
    return Figure("sizes_and_outcomes", caption, canvas, numbers, "Section 4.2")


def _without_mirror_images(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Of an outcome's two categories, the rarer says it all."""
    rates = outcomes.groupby(["variable", "outcome"])["rate"].mean().sort_values().reset_index()
    of_two = rates.groupby("variable")["outcome"].transform("size") == 2
    commoner = rates.loc[of_two & rates["variable"].duplicated(), "outcome"]
    return outcomes[~outcomes["outcome"].isin(commoner)]


def _distinguishing_features(characteristics: pd.DataFrame, k: int) -> Figure:
    canvas, axes = panels(k, columns=2, height=1.7 + 0.3 / ((k + 1) // 2), sharex=True)
    for cluster, ax in enumerate(axes, start=1):
        rows = characteristics[characteristics["group"] == str(cluster)]
        draw_differences(ax, largest_differences(rows, TOP_FEATURES), cluster_colour(cluster), 32)
        ax.set_title(f"Cluster {cluster}")
        ax.tick_params(labelbottom=True)
    canvas.supxlabel("Standardised difference from all other patients")
    caption = (
        "The features that set each cluster apart among test patients. Where a count is suppressed, "
        "the bar is the least that the difference can be; an arrow marks one that has no limit."
    )
    return Figure(
        "distinguishing_features", caption, canvas, "cluster_characteristics", "Section 3.5"
    )
