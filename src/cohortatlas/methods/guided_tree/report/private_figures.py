"""Plots with a point for each patient, and the tree and its confusion matrix with nothing withheld."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.guided_tree.report.figures import (
    CONFUSION_CAPTION,
    TREE_CAPTION,
    confusion_canvas,
)
from cohortatlas.methods.guided_tree.report.star_figures import star_figures
from cohortatlas.methods.guided_tree.report.tree_figures import tree_canvas
from cohortatlas.plots.figure import Figure
from cohortatlas.plots.maps import draw_points


def draw(
    findings: Findings, study: Study, model: object, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Draw the private figures from the complete findings."""
    classes, nodes = findings.summary["classes"], findings.frames()["nodes"]
    yield Figure("tree_exact", TREE_CAPTION, tree_canvas(nodes, classes), nodes, "Figures 5 to 10")
    marks = "Points are a balanced sample of the training patients."
    points = partial(_points, classes=classes)
    for figure in star_figures(
        findings, findings.private["points"], points, marks, None, max_nodes=8
    ):
        yield replace(figure, name=f"{figure.name}_points")
    rows = findings.frames()["confusion"]
    canvas = confusion_canvas(rows, classes)
    right, tested = rows.loc[rows["right"], "patients"].sum(), rows["patients"].sum()
    caption = f"{CONFUSION_CAPTION} Of all {tested:,}, {right:,} ({right / tested:.1%}) are right."
    yield Figure("confusion_exact", caption, canvas, rows, "Tables 2 to 6")


def _points(ax: Axes, points: pd.DataFrame, classes: list[str]) -> None:
    draw_points(
        ax, points[["x", "y"]].to_numpy(), pd.Index(classes).get_indexer(points["class"]) + 1
    )
