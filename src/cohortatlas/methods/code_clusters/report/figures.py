"""The report's figures, drawn from disclosed tables."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cohortatlas.describe.findings import Findings
from cohortatlas.methods.code_clusters.fit.design import FINAL
from cohortatlas.methods.code_clusters.report.profile_figures import (
    balloons,
    commonest,
    profiles,
    synthetic_patients,
)
from cohortatlas.methods.code_clusters.report.profiles import STRATA
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.maps import cluster_legend, draw_cells, draw_cluster_cells
from cohortatlas.plots.style import FAINT_INK, INK, NEUTRAL, cluster_colour, colour, ink_on
from cohortatlas.plots.text import shorten

ALGORITHM_LABELS = {"ward": "Ward", "kmeans": "k-means"}
INDEX_TITLES = {
    "silhouette": "Silhouette (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "bic": "BIC (lower is better)",
}
PULLED = (
    "The layout draws each cluster's patients together, so a space on it is no evidence of a gap."
)


def draw(findings: Findings) -> Iterator[Figure]:
    """Yield the figures for which the findings have something to show."""
    has_strata = findings.summary["n_clusters"] < len(findings.summary["cluster_names"])
    for figure in _figures(findings):
        is_of_parts = has_strata and figure.name not in ("group_profiles", "validity_indices")
        yield replace(figure, caption=f"{figure.caption} {STRATA}") if is_of_parts else figure


def _figures(findings: Findings) -> Iterator[Figure]:
    tables, names = findings.frames(), legend_names(findings)
    cells = tables["maps"][tables["maps"]["panel"] == FINAL]
    yield _map(cells, names)
    if len(commonest(tables["cluster_profiles"], "cluster")):
        yield balloons(tables["cluster_profiles"], "cluster_profiles")
        yield profiles(tables["cluster_profiles"], "cluster", names, "Figures 4c-d and 6c-d")
    if "ages" in tables:
        yield _ages(tables["ages"], names)
    if "group_profiles" in tables and len(commonest(tables["group_profiles"], "group")):
        groups = {group: group for group in tables["group_profiles"]["group"]}
        yield profiles(tables["group_profiles"], "group", groups, "Figure 1")
    if len(tables.get("profile_correlations", ())):
        yield _correlations(tables["profile_correlations"])
    yield _indices(tables["validity_indices"], tables["number_of_clusters"])
    if len(tables["synthetic_patients"]):
        yield synthetic_patients(
            tables["synthetic_patients"],
            names,
            lambda ax: draw_cells(ax, cells, facecolors="#e4e4e4"),
        )
    yield _comparison(tables["maps"], tables["comparison"], names)


def comparison_title(scores: pd.Series) -> str:
    """Return a representation's name with its scores."""
    shown = {"silhouette": "silhouette", "ari_to_final": "ARI to final", "ari_to_truth": "to known"}
    parts = [f"{label} {scores[s]:.2f}" for s, label in shown.items() if pd.notna(scores.get(s))]
    return f"{scores['representation']}\n{', '.join(parts)}".strip()


def _map(cells: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, [ax] = panels(height=5.6)
    draw_cluster_cells(ax, cells)
    cluster_legend(canvas, names)
    caption = (
        "Test patients on the t-SNE map of the latent space. Each cell has the colour of its commonest "
        "cluster and is paler where it holds fewer patients; cells with too few are left out. "
        + PULLED
    )
    return Figure("map", caption, canvas, "maps", "Figures 4a and 6a")


def _comparison(cells: pd.DataFrame, scores: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, axes = panels(len(scores), columns=2, height=3.1)
    for ax, (_, row) in zip(axes, scores.iterrows(), strict=True):
        own = cells[cells["panel"] == row["representation"]]
        draw_cluster_cells(ax, own.assign(cluster=own["own_cluster"]))
        ax.set_title(comparison_title(row))
    cluster_legend(canvas, names)
    caption = (
        "Each representation's map and its own clusters without refinement, coloured as the final "
        "clusters that they best match; where the ARI to those is low, the match is loose."
    )
    return Figure("comparison", caption, canvas, "comparison", "Additional file 1")


def _ages(ages: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, [ax] = panels(height=0.8 + 0.28 * len(ages))
    colours = [cluster_colour(cluster) for cluster in ages["cluster"]]
    ax.hlines(ages["cluster"], ages["p5"], ages["p95"], colours, linewidth=1)
    ax.hlines(ages["cluster"], ages["q1"], ages["q3"], colours, linewidth=10)
    inks = list(map(ink_on, colours))
    ax.scatter(ages["median"], ages["cluster"], 100, inks, marker="|", zorder=3)
    for cluster in ages.loc[ages["median"].isna(), "cluster"]:
        style = {"va": "center", "size": 6.5, "color": FAINT_INK}
        ax.text(
            0.01, cluster, "Too few patients to show", style, transform=ax.get_yaxis_transform()
        )
    ax.set_yticks(list(names), [f"Cluster {cluster}" for cluster in names])
    cluster_legend(canvas, names)
    ax.set(xlabel="Age (years)", ylim=(len(ages) + 0.6, 0.4))
    caption = "Age by cluster: the median, the quartiles, and the 5th and 95th percentiles."
    if ages[["p5", "p95"]].isna().any(axis=None):
        caption += " Percentiles that rest on too few people are left out."
    return Figure("ages", caption, canvas, "ages", "Figures 4b and 6b")


def _correlations(rows: pd.DataFrame) -> Figure:
    by_system = rows.groupby("system")
    canvas, axes = panels(by_system.ngroups, 2, height=1.4 + 0.22 * rows["cluster"].nunique())
    for ax, (system, own) in zip(axes, by_system, strict=True):
        r = own.pivot(index="cluster", columns="group", values="r").astype(float)
        image = ax.imshow(r, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        size = min(7, (145 if len(axes) == 1 else 65) / r.shape[1])
        for (row, column), value in pd.DataFrame(r.to_numpy()).stack().dropna().items():
            shade = ink_on(image.cmap(value))
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=size, color=shade)
        groups = [shorten(group, 20) for group in r]
        ax.set_xticks(range(len(groups)), groups, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(r)), [f"Cluster {cluster}" for cluster in r.index])
        ax.set_title(shorten(str(system)))
    caption = "Pearson correlation between each cluster's and each group's code profile."
    return Figure("profile_correlations", caption, canvas, "profile_correlations", "Tables 2 and 4")


def _indices(indices: pd.DataFrame, evidence: pd.DataFrame) -> Figure:
    canvas, axes = panels(4, columns=2, height=2.1, sharex=True)
    handles = []
    for position, (algorithm, label) in enumerate(ALGORITHM_LABELS.items()):
        rows, shade = indices[indices["algorithm"] == algorithm], colour(position)
        handles.append(Line2D([], [], color=shade, marker=".", label=label))
        for ax, (index, title) in zip(axes, INDEX_TITLES.items(), strict=False):
            ax.plot(rows["k"], rows[index], color=shade, marker=".", linewidth=1)
            ax.set_title(title)
    fills = [INK if allowed else "white" for allowed in evidence["ruled_out"].isna()]
    axes[3].plot(evidence["k"], evidence["gain"], color=INK, linewidth=1)
    axes[3].scatter(evidence["k"], evidence["gain"], 14, fills, edgecolors=INK, zorder=3)
    axes[3].set_title("Validation gain (higher is better)")
    for ax in axes:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        for k in evidence.loc[evidence["chosen"], "k"]:
            ax.axvline(k, color=NEUTRAL, linestyle="--", linewidth=0.8)
    for ax in axes[2:]:
        ax.set_xlabel("Number of clusters")
    handles.append(
        Line2D([], [], color=INK, marker="o", markerfacecolor="white", label="Ruled out")
    )
    handles.append(Line2D([], [], color=NEUTRAL, linestyle="--", label="Chosen"))
    add_legend(canvas, handles)
    caption = (
        "Three validity indices in the latent space, and the gain in log-likelihood for each "
        "validation patient, on which the choice rests."
    )
    return Figure("validity_indices", caption, canvas, "validity_indices", "Figure 3")


def legend_names(findings: Findings) -> dict[int, str]:
    """Return each part's number and name, for a legend."""
    names = enumerate(findings.summary["cluster_names"], start=1)
    return {number: f"{number}: {name}" for number, name in names}
