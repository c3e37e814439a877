"""Drawing a section's figures, by its method's own modules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.methods import method_module
from cohortatlas.models import Model
from cohortatlas.plots import outcomes, validation
from cohortatlas.plots.figure import Figure, replace_texts, save_figures
from cohortatlas.plots.flow import draw_flow
from cohortatlas.plots.text import shorten
from cohortatlas.storage import save

NO_LABELS = Glossary()


def report_figures(
    method: str, findings: Findings, glossary: Glossary = NO_LABELS
) -> Iterator[Figure]:
    """Yield the figures of aggregates. They show only what these findings hold."""
    findings = glossary.for_figures(findings)
    own = method_module(method, "report.figures").draw(findings)
    flow = (draw_flow(table.rows) for table in findings.tables if table.name == "flow")
    for figure in chain(islice(own, 1), flow, shared_figures(findings), own):
        yield _labelled(figure, glossary)


def validation_figures(findings: Findings, glossary: Glossary) -> Iterator[Figure]:
    """Yield the labelled figures of a validation that stands alone."""
    for figure in shared_figures(glossary.for_figures(findings)):
        yield _labelled(figure, glossary)


def shared_figures(findings: Findings) -> Iterator[Figure]:
    """Yield the figures of the shared steps, for those whose tables the findings hold."""
    yield from outcomes.draw(findings)
    yield from validation.draw(findings)


def private_figures(
    findings: Findings,
    study: Study,
    model: Model,
    patients: pd.DataFrame,
    glossary: Glossary = NO_LABELS,
) -> Iterator[Figure]:
    """Yield the figures that show individual patients."""
    findings = glossary.for_figures(findings)
    module = method_module(model.method, "report.private_figures")
    figures = module.draw(findings, study, model, patients)
    figures = chain(figures, outcomes.draw_private(findings))
    for figure in figures:
        # These also draw on the model and the patients, which keep the data's own names.
        replace_texts(figure.canvas, glossary.words())
        yield _labelled(figure, glossary)


def _labelled(figure: Figure, glossary: Glossary) -> Figure:
    names = {
        f"{word} {number}": shorten(f"{number}: {name}", 32)
        for number, name in glossary.clusters.items()
        for word in ("Cluster", "Stratum")
    }
    replace_texts(figure.canvas, names)
    return replace(figure, name=glossary.file_name(figure.name))


def write_figures(figures: Iterator[Figure], folder: Path, dpi: int, simulated: bool) -> None:
    """Write the figures into `files` inside the folder, and their captions beside that."""
    save(save_figures(figures, folder / "files", dpi=dpi, simulated=simulated), folder)
