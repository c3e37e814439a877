"""Clusters' names, as figures show them."""

from cohortatlas.describe.findings import Findings
from cohortatlas.plots.text import shorten_parts


def legend_names(findings: Findings) -> dict[int, str]:
    names = enumerate(findings.summary["cluster_names"], start=1)
    return {number: f"{number}: {shorten_parts(name.split(' + '), 118)}" for number, name in names}
