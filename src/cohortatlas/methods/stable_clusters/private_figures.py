"""Maps with a point for each patient."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure as Canvas

from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.figures import cluster_names
from cohortatlas.plots.figure import Figure, panels
from cohortatlas.plots.maps import cluster_legend, draw_points
from cohortatlas.plots.style import shorten
from cohortatlas.results.findings import Findings


def draw(
    findings: Findings, study: Study, model: object, patients: pd.DataFrame
) -> Iterator[Figure]:
    maps = findings.private["maps"]
    is_pca = maps["panel"] == "PCA, test"
    saved = maps[maps["panel"] == f"Fold {findings.summary['saved_fold']}, test"]
    caption = f"Test patients on the saved {findings.summary['map']} map."
    yield Figure("points", caption, _test_patients(saved), saved, "Figure 3")
    caption = "Test patients on the PCA map, with the mixture on which its folds agree best."
    yield Figure("pca_points", caption, _test_patients(maps[is_pca]), maps[is_pca], "Figure 2")
    yield _folds(maps[~is_pca], findings.summary["n_clusters"])


def _test_patients(rows: pd.DataFrame) -> Canvas:
    colourings = {"Without labels": None}
    names = {}
    if "truth" in rows:
        codes, classes = pd.factorize(rows["truth"], sort=True)
        colourings["Known classes"] = codes + 1
        names = {number: shorten(str(name), 20) for number, name in enumerate(classes, start=1)}
    if rows["cluster"].nunique() > 1:
        colourings["Clusters"] = rows["cluster"].to_numpy()
    canvas, axes = panels(len(colourings), height=min(4.5, 8.4 / len(colourings)))
    for ax, (title, labels) in zip(axes, colourings.items(), strict=True):
        draw_points(ax, rows[["x", "y"]].to_numpy(), labels)
        ax.set_title(title)
    if names:
        cluster_legend(canvas, names, columns=5)
        canvas.legends[0].set_title("Known classes")
    return canvas


def _folds(maps: pd.DataFrame, k: int) -> Figure:
    by_panel = maps.groupby("panel", sort=False)
    canvas, axes = panels(by_panel.ngroups, columns=4, height=1.9)
    for ax, (name, rows) in zip(axes, by_panel, strict=True):
        draw_points(ax, rows[["x", "y"]].to_numpy(), rows["cluster"].to_numpy())
        ax.set_title(str(name))
    cluster_legend(canvas, cluster_names(k))
    caption = "Training and test patients on each fold's map, with clusters matched between folds."
    return Figure("fold_points", caption, canvas, maps, "Figures 6 to 10")
