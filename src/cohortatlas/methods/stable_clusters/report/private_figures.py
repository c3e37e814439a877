"""Maps with a point for each patient."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas
from scipy.optimize import linear_sum_assignment

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.stable_clusters.report.figures import Parts, fold_panels
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import cluster_legend, draw_cluster_points, draw_points
from cohortatlas.plots.text import shorten


def draw(
    findings: Findings, study: Study, model: object, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Yield the saved map, PCA's and every fold's, with a point for each patient."""
    maps = findings.private["maps"]
    is_pca = maps["panel"] == "PCA, test"
    saved = maps[maps["panel"] == f"Fold {findings.summary['saved_fold']}, test"]
    parts, kind = Parts.of(findings), findings.summary["map"]
    caption = f"Test patients on the saved {kind} map.{parts.caution}"
    yield Figure(
        "points",
        caption,
        _test_patients(saved, "Strata" if parts.are_strata else "Clusters"),
        saved,
        "Figure 3",
    )
    caption = (
        "Test patients on the PCA map, with the mixture on which its folds agree best. Its parts "
        "are for comparison, and their numbers and colours are not those of the clusters."
    )
    canvas = _test_patients(maps[is_pca], "Parts of PCA's mixture")
    yield Figure("pca_points", caption, canvas, maps[is_pca], "Figure 2")
    yield _folds(maps[~is_pca], parts)


def _test_patients(rows: pd.DataFrame, title: str) -> Canvas:
    points, has_clusters = rows[["x", "y"]].to_numpy(), rows["cluster"].nunique() > 1
    count = 1 + ("truth" in rows) + has_clusters
    canvas, axes = panels(count, height=min(4.5, 7.8 / count))
    draw_points(axes[0], points)
    axes[0].set_title("Without labels" if count > 1 else "")
    if "truth" in rows:
        known = rows.dropna(subset="truth")
        colours = _matching_colours(known)
        draw_points(axes[1], known[["x", "y"]].to_numpy(), known["truth"].map(colours).to_numpy())
        axes[1].set_title("Known classes")
        names = {number: shorten(str(name), 34) for name, number in colours.items()}
        cluster_legend(canvas, dict(sorted(names.items())), "Known classes")
    if has_clusters:
        draw_cluster_points(axes[-1], rows)
        axes[-1].set_title(title)
    return canvas


def _matching_colours(rows: pd.DataFrame) -> dict[str, int]:
    """A class takes the colour of the cluster that matches it, or else one that no cluster has."""
    shared = pd.crosstab(rows["truth"], rows["cluster"])
    numbers = np.arange(1, max(len(shared), shared.columns.max()) + 1)
    _, matched = linear_sum_assignment(shared.reindex(columns=numbers, fill_value=0), maximize=True)
    return dict(zip(shared.index, numbers[matched], strict=True))


def _folds(maps: pd.DataFrame, parts: Parts) -> Figure:
    by_panel = dict(list(maps.groupby("panel", sort=False)))
    canvas, axes = fold_panels(list(by_panel), parts)
    for ax, rows in zip(axes, by_panel.values(), strict=True):
        draw_cluster_points(ax, rows, ink=3000)
    return Figure("fold_points", parts.fold_caption, canvas, maps, "Figures 6 to 10")
