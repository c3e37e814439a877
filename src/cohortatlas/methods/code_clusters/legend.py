"""Clusters' names, as figures show them."""

from matplotlib.figure import Figure as Canvas

from cohortatlas.plots.maps import cluster_legend
from cohortatlas.plots.style import shorten
from cohortatlas.results.findings import Findings

LINE_INCHES = 0.16


def add_legend(canvas: Canvas, names: dict[int, str]) -> None:
    """A line for each cluster, which the canvas grows to hold."""
    canvas.set_figheight(canvas.get_figheight() + LINE_INCHES * len(names))
    cluster_legend(canvas, names, columns=1)


def legend_names(findings: Findings, width: int = 114) -> dict[int, str]:
    names = enumerate(findings.summary["cluster_names"], start=1)
    return {cluster: f"{cluster}: {_brief(name, width)}" for cluster, name in names}


def _brief(name: str, width: int) -> str:
    """If the name is too long, each of its codes gets an equal share of the width."""
    codes = name.split(" + ")
    shortened = (shorten(code, width // len(codes)) for code in codes)
    return name if len(name) <= width else " + ".join(shortened)
