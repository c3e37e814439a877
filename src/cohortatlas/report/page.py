"""One HTML page over all analyses. It opens from disk and asks nothing of the network."""

import html
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cohortatlas.describe.findings import Caption, Findings
from cohortatlas.report.columns import cell
from cohortatlas.report.files import write_tables
from cohortatlas.report.layouts import laid_out
from cohortatlas.report.templating import templates_of

LIBRARIES = (
    *("cohortatlas", "snakemake", "numpy", "pandas", "scikit-learn", "torch"),
    *("pytorch-lightning", "umap-learn", "openTSNE", "statsmodels"),
)


@dataclass(frozen=True)
class Picture:
    """A saved figure, with links relative to the page."""

    stem: str
    caption: str
    numbers: str
    paper: str


@dataclass(frozen=True)
class Section:
    """An analysis, one of its subsets, or a cohort on the data page."""

    name: str
    about: dict[str, Any]
    findings: Findings
    pictures: list[Picture]
    manuscript: str = ""
    """The link to its Word file."""


@dataclass(frozen=True)
class Failure:
    """Why an analysis has no results."""

    step: str
    public_cause: str
    cause: str
    """May quote the data."""


@dataclass(frozen=True)
class Site:
    """All that one reader's pages show."""

    private: bool
    sections: list[Section]
    cohorts: list[Section]
    failures: dict[str, Failure]
    disclosure: list[str]
    config: str
    seeds: list[int]
    checksums: dict[str, str]


def public_pictures(analysis: str, captions: list[Caption], report: str = "") -> list[Picture]:
    """Link the report's figures, from a page at `report`'s distance."""
    folder = f"{report}{analysis}/figures"
    return [
        Picture(f"{folder}/{c.name}", c.caption, f"{analysis}/tables/{c.table}.csv", c.paper)
        for c in captions
    ]


def private_pictures(analysis: str, shared: list[Caption], own: list[Caption]) -> list[Picture]:
    """Link the figures that show individuals, then the report's."""
    stems = [f"{analysis}/figures/{c.name}" for c in own]
    pictures = [Picture(s, c.caption, f"{s}.csv", c.paper) for s, c in zip(stems, own, strict=True)]
    return pictures + public_pictures(analysis, shared, report="../report/")


def write_pages(site: Site, folder: Path) -> None:
    """Write the page of results, and the page on the data with its tables."""
    (folder / "_data").mkdir(parents=True)
    for cohort in site.cohorts:
        tables = folder / "_data" / cohort.name / "tables"
        write_tables(cohort.findings, tables, simulated=cohort.about["simulated"])
    for template, path in (("page.html", "index.html"), ("data.html", "_data/index.html")):
        (folder / path).write_text(
            render(template, site=site, versions=versions()), encoding="utf-8"
        )


@cache
def versions() -> dict[str, str]:
    """Return the releases of cohortatlas and of the libraries that shape its results."""
    return {library: version(library) for library in LIBRARIES}


def render(template: str, **contents: object) -> str:
    """Fill in one of the report's templates."""
    environment = templates_of("cohortatlas.report")
    environment.filters.update(cell=cell, columns=laid_out, prose=_prose)
    return environment.get_template(template).render(**contents)


def _prose(text: str) -> str:
    """As HTML, with names in backticks set as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))
