"""Figures that show individual patients, or counts too small to publish."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.code_clusters.fit.design import FINAL
from cohortatlas.methods.code_clusters.report.figures import PULLED, comparison_title, legend_names
from cohortatlas.methods.code_clusters.report.profile_figures import balloons, synthetic_patients
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import cluster_legend, draw_cluster_points, draw_points


def draw(
    findings: Findings, study: Study, model: object, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Yield the maps with a point for each patient, and the balloons with exact counts."""
    maps, tables, names = findings.private["maps"], findings.frames(), legend_names(findings)
    chosen = maps[maps["panel"] == FINAL]
    yield _map(chosen, names)
    yield _comparison(maps, tables["comparison"], names)
    if (profiles := tables["cluster_profiles"])["count"].any():
        yield replace(balloons(profiles, profiles), name="balloons_in_full")

    def pale_map(ax: Axes) -> None:
        draw_points(ax, chosen[["x", "y"]].to_numpy(), chosen["cluster"].to_numpy(), ink=12_000)
        ax.collections[-1].set_alpha(0.15)

    if len(synthetic := tables["synthetic_patients"]):
        figure = synthetic_patients(synthetic, names, pale_map)
        yield replace(figure, name="synthetic_points", numbers=synthetic)


def _map(rows: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, [ax] = panels(height=5.6)
    draw_cluster_points(ax, rows, ink=40_000)
    cluster_legend(canvas, names)
    caption = (
        f"Test patients on the t-SNE map. Patients with the same codes share one point. {PULLED}"
    )
    return Figure("map_points", caption, canvas, rows, "Figures 4a and 6a")


def _comparison(maps: pd.DataFrame, scores: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, axes = panels(len(scores), columns=2, height=3.1)
    for ax, (_, row) in zip(axes, scores.iterrows(), strict=True):
        rows = maps[maps["panel"] == row["representation"]]
        draw_cluster_points(ax, rows.assign(cluster=rows["own_cluster"]), ink=12_000)
        ax.set_title(comparison_title(row))
    cluster_legend(canvas, names)
    caption = "Test patients on each representation's map, in its own clusters without refinement."
    return Figure("comparison_points", caption, canvas, maps, "Additional file 1")
