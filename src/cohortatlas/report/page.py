"""One HTML page over all analyses. It opens from disk and asks nothing of the network."""

import html
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from cohortatlas.describe.findings import Caption, Findings
from cohortatlas.report.columns import cell, columns_of
from cohortatlas.report.templating import templates_of
from cohortatlas.results.counts import SMALLEST_COUNT

MAX_ROWS_ON_PAGE = 200
LIBRARIES = (
    *("cohortatlas", "snakemake", "numpy", "pandas", "scikit-learn", "torch"),
    *("pytorch-lightning", "umap-learn", "openTSNE"),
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
    name: str
    method: str
    cohort: str
    simulated: bool
    findings: Findings
    pictures: list[Picture]
    device: str = ""


def public_pictures(analysis: str, captions: list[Caption], report: str = "") -> list[Picture]:
    folder = f"{report}{analysis}/figures"
    return [
        Picture(f"{folder}/{c.name}", c.caption, f"{analysis}/tables/{c.table}.csv", c.paper)
        for c in captions
    ]


def private_pictures(analysis: str, shared: list[Caption], own: list[Caption]) -> list[Picture]:
    """The figures that show individuals, then the report's."""
    stems = [f"{analysis}/figures/{c.name}" for c in own]
    pictures = [Picture(s, c.caption, f"{s}.csv", c.paper) for s, c in zip(stems, own, strict=True)]
    return pictures + public_pictures(analysis, shared, report="../report/")


def write_page(
    sections: list[Section],
    path: Path | str,
    *,
    seed: int,
    checksums: dict[str, str],
    private: bool,
) -> None:
    versions = {library: version(library) for library in LIBRARIES}
    render(
        "page.html",
        path,
        sections=sections,
        private=private,
        seed=seed,
        checksums=checksums,
        versions=versions,
    )


def render(template: str, path: Path | str, **contents: object) -> None:
    environment = templates_of("cohortatlas.report")
    environment.filters.update(cell=cell, columns=columns_of, prose=_prose)
    page = environment.get_template(template).render(
        max_rows=MAX_ROWS_ON_PAGE, smallest_count=SMALLEST_COUNT, **contents
    )
    Path(path).write_text(page, encoding="utf-8")


def _prose(text: str) -> str:
    """As HTML, with names in backticks set as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))
