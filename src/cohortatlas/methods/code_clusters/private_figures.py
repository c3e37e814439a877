"""Figures that show individual patients, or counts too small to publish."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.figures import comparison_title
from cohortatlas.methods.code_clusters.legend import add_legend, legend_names
from cohortatlas.methods.code_clusters.profile_figures import balloons
from cohortatlas.methods.code_clusters.synthetic_figure import synthetic_patients
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import draw_points
from cohortatlas.results.findings import Findings


def draw(
    findings: Findings, study: Study, model: object, patients: pd.DataFrame
) -> Iterator[Figure]:
    maps, tables, names = findings.private["maps"], findings.frames(), legend_names(findings)
    chosen = maps[maps["panel"] == DENOISING]
    yield _map(chosen, names)
    yield _comparison(maps, tables["comparison"], names)
    if len(profiles := tables["cluster_profiles"]):
        yield replace(balloons(profiles, profiles), name="balloons_in_full")

    def pale_map(ax: Axes) -> None:
        _points(ax, chosen, "cluster", 3)
        ax.collections[-1].set_alpha(0.15)

    if len(synthetic := tables["synthetic_patients"]):
        figure = synthetic_patients(synthetic, names, pale_map)
        yield replace(figure, name="synthetic_points", numbers=synthetic)


def _points(ax: Axes, rows: pd.DataFrame, column: str, enlargement: float) -> None:
    draw_points(ax, rows[["x", "y"]].to_numpy(), rows[column].to_numpy())
    dots = cast(PathCollection, ax.collections[-1])
    dots.set_sizes(np.minimum(enlargement * dots.get_sizes(), 14))


def _map(rows: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, [ax] = panels(height=5.6)
    _points(ax, rows, "cluster", 10)
    add_legend(canvas, names)
    caption = "Test patients on the t-SNE map. Patients with the same codes share one point."
    return Figure("map_points", caption, canvas, rows, "Figures 4a and 6a")


def _comparison(maps: pd.DataFrame, scores: pd.DataFrame, names: dict[int, str]) -> Figure:
    canvas, axes = panels(len(scores), columns=2, height=3.1)
    for ax, (_, row) in zip(axes, scores.iterrows(), strict=True):
        rows = maps[maps["panel"] == row["representation"]]
        _points(ax, rows, "own_cluster", 3)
        ax.set_title(comparison_title(row))
    add_legend(canvas, names)
    caption = "Test patients on each representation's map, in its own clusters without refinement."
    return Figure("comparison_points", caption, canvas, maps, "Additional file 1")
