"""Figures that show individuals: points, trajectories and similar patients."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.model import SIMILAR, Model
from cohortatlas.methods.latent_map.report.cells import case_density
from cohortatlas.methods.latent_map.report.figures import label_shepard_axes, map_titles
from cohortatlas.methods.latent_map.report.map_figures import MAX_PANELS, map_panels, panel_title
from cohortatlas.plots.differences import draw_differences
from cohortatlas.plots.dots import draw_dots
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.labels import label_points
from cohortatlas.plots.maps import bare_axes
from cohortatlas.plots.style import INK, NEUTRAL, colour
from cohortatlas.plots.text import shorten
from cohortatlas.stats.seeds import at_most, rng_for

MAX_POINTS = 5_000
MAX_BARS = 12
GRID_POINTS = 50
OUTLINED: dict[str, Any] = {"edgecolors": INK, "linewidths": 0.6, "zorder": 3}


def draw(
    findings: Findings, study: Study, model: Model, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Yield the maps as points, with trajectories and similar patients."""
    private, focus = findings.private, findings.summary["focus"]
    titles = map_titles(findings.frames()["comparison"])
    rows = at_most(MAX_POINTS, np.arange(len(model.positions)), rng_for(study.seed, "background"))
    past, status = model.positions[rows], model.status_of(rows)
    yield _test_patients(private["maps"], titles, focus)
    yield _pairs(private["pairs"], titles)
    if focus:
        yield _phenotypes(past, status, model.past["id"].iloc[rows])
    if len(private["trajectories"]):
        cases = past[status[focus] == 1] if focus and has_enough_cases(status[focus]) else None
        yield _trajectories(private["trajectories"], private["shown"], past, cases, focus)
    if len(shown := private["shown"].dropna(subset="x")):
        yield from _similar(shown, model, past)


def _test_patients(points: pd.DataFrame, titles: dict[str, str], focus: str | None) -> Figure:
    canvas, axes = map_panels(len(titles))
    groups = {1: (colour(1), f"With {shorten(str(focus), 70)}"), 0: (colour(0), "Without")}
    groups[-1] = (NEUTRAL, "Unknown, or decided before a forecast")
    status = points["status"].fillna(-1)
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        rows = points[points["map"] == name]
        _scatter(ax, rows[["x", "y"]].to_numpy(), [groups[s][0] for s in status[rows.index]])
        ax.set_title(panel_title(title, len(axes)))
    if focus:
        handles = [
            _dot(label, color=shade) for s, (shade, label) in groups.items() if s in status.array
        ]
        add_legend(canvas, handles)
    return Figure("map_points", "Test patients on each map.", canvas, points, "Figure 3, D and E")


def _pairs(pairs: pd.DataFrame, titles: dict[str, str]) -> Figure:
    canvas, axes = map_panels(len(titles), sharex=True)
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        distances = pairs.loc[pairs["map"] == name, ["feature_distance", "map_distance"]]
        draw_dots(ax, distances, 2, colour(0), alpha=0.3)
        ax.set_title(panel_title(title, len(axes)))
    label_shepard_axes(canvas)
    caption = "Shepard diagrams, with a point for each of a sample of pairs of test patients."
    return Figure("shepard_points", caption, canvas, pairs, "Figure 3, A to C")


def _phenotypes(past: np.ndarray, status: pd.DataFrame, ids: pd.Series) -> Figure:
    names = list(status)[:MAX_PANELS]
    canvas, axes = map_panels(len(names), sharex=True, sharey=True)
    for ax, name in zip(axes, names, strict=True):
        cases = past[status[name] == 1]
        _scatter(ax, past, "#d5d5d5")
        _scatter(ax, cases, colour(1))
        if has_enough_cases(status[name]):
            ax.contour(
                *_density(cases, past), [0.1, 0.3, 0.5, 0.7, 0.9], colors=INK, linewidths=0.5
            )
        ax.set_title(panel_title(name, len(names)))
    where = pd.DataFrame({"id": ids, "x": past[:, 0], "y": past[:, 1]})
    caption = (
        "Training patients, with cases in orange. Contours show their density, if there are enough."
    )
    rows = pd.concat([where, status.add_prefix("has_")], axis=1)
    return Figure("phenotype_points", caption, canvas, rows, "Figures 5, 6 and A2")


def _trajectories(
    days: pd.DataFrame,
    shown: pd.DataFrame,
    past: np.ndarray,
    cases: np.ndarray | None,
    focus: str | None,
) -> Figure:
    by_patient, ever = days.groupby("id", sort=False), shown.set_index("id")["status"]
    canvas, axes = panels(by_patient.ngroups, 2, height=3.0, sharex=True, sharey=True)
    background = _density(past if cases is None else cases, past)
    for ax, (patient, path) in zip(axes, by_patient, strict=True):
        _scatter(ax, past, "#dddddd")
        ax.contourf(*background, np.linspace(0.1, 1, 7), cmap="Blues", alpha=0.55)
        ax.plot(path["x"], path["y"], color=INK, linewidth=0.7)
        fills = np.where(path["status"] == 1, colour(1), "white")
        is_whole = path[["carried", "imputed"]].isna().all(axis=1).to_numpy()
        for rows, marker in ((is_whole, "o"), (~is_whole, "s")):
            x, y = path[["x", "y"]].to_numpy()[rows].T
            ax.scatter(x, y, 16, list(fills[rows]), marker=marker, **OUTLINED)
        # Where labels would overlap, those of the first and last times are kept.
        ends_first = path.iloc[list(dict.fromkeys([0, len(path) - 1, *range(len(path))]))]
        label_points(ax, ends_first[["x", "y"]], map("{:.4g}".format, ends_first["time"]), size=7)
        outcome = {1: f": {focus}", 0: f": no {focus}"}.get(ever[patient], "")
        ax.set_title(shorten(f"{patient}{outcome}", 48))
    if days["status"].notna().any():
        keys = {f"{shorten(str(focus), 70)} at that time": colour(1), "Absent or unknown": "white"}
        handles = [_dot(label, color=INK, markerfacecolor=fill) for label, fill in keys.items()]
        add_legend(canvas, handles)
    caption = (
        "Patients' profiles, numbered by the end of their bin of time, over the density of training "
        f"patients{'' if cases is None else f' with {focus}'}. Squares have a value that was carried "
        "forward or filled in. A trajectory describes; it does not forecast."
    )
    return Figure("trajectories", caption, canvas, days, "Figures 7 and A3")


def _similar(shown: pd.DataFrame, model: Model, past: np.ndarray) -> Iterator[Figure]:
    count = min(SIMILAR, len(model.positions) // 2)
    places = dict(zip(shown["id"], shown[["x", "y"]].to_numpy(), strict=True))
    near = {patient: model.similar(place, count) for patient, place in places.items()}
    canvas, axes = map_panels(len(places), sharex=True, sharey=True)
    for ax, (patient, place) in zip(axes, places.items(), strict=True):
        _scatter(ax, past, "#d5d5d5")
        x, y = near[patient].iloc[:, 1:3].to_numpy().T
        ax.scatter(x, y, 5, colour(0), linewidths=0)
        ax.scatter(place[0], place[1], 40, colour(1), marker="*", edgecolors=INK, linewidths=0.4)
        ax.set_title(shorten(f"Patient {patient}", 28))
    caption = f"Each patient (star) and the {count} nearest training patients (blue)."
    yield Figure("similar_patients", caption, canvas, _stacked(near))

    contrasts = {patient: model.against_the_rest(place, count) for patient, place in places.items()}
    n_bars = min(MAX_BARS, model.values.shape[1] + model.status.shape[1])
    canvas, axes = panels(len(places), 2, height=0.7 + 0.15 * n_bars, sharex=True)
    for ax, (patient, table) in zip(axes, contrasts.items(), strict=True):
        rows = table[(table["group"] == "similar") & np.isfinite(table["smd"])]
        rows = rows.loc[rows["smd"].abs().nlargest(n_bars).index].sort_index(ascending=False)
        draw_differences(ax, rows, colour(0), 26)
        ax.set_title(shorten(f"Patient {patient}", 36))
    canvas.supxlabel("Standardised difference from all other training patients")
    caption = f"How each patient's {count} nearest training patients differ from the rest."
    yield Figure("similar_against_the_rest", caption, canvas, _stacked(contrasts))


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["similar_to"]).reset_index(0)


def _density(cases: np.ndarray, past: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return x, y and the cases' density on a lattice over all past patients."""
    x, y = np.meshgrid(*np.linspace(past.min(axis=0), past.max(axis=0), GRID_POINTS).T)
    density, _ = case_density(cases, np.arange(len(cases)), np.column_stack([x.ravel(), y.ravel()]))
    return x, y, density.reshape(x.shape)


def _scatter(ax: Axes, points: np.ndarray, colours: str | list[str]) -> None:
    size = np.clip(5_000 / max(len(points), 1), 2, 6)
    draw_dots(ax, points, size, colours, alpha=0.8)
    # Contours would otherwise cut the outermost points in half.
    ax.use_sticky_edges = False
    bare_axes(ax)


def _dot(label: str | None, **style: Any) -> Line2D:
    return Line2D([], [], marker="o", linestyle="", label=label, **style)
