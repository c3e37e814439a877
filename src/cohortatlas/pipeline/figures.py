"""Drawing a section's figures, by its method's own modules."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.methods import method_module
from cohortatlas.models import Model
from cohortatlas.plots.figure import Figure, save_figures
from cohortatlas.storage import save


def report_figures(method: str, findings: Findings) -> Iterator[Figure]:
    """Yield the figures of aggregates. They show only what these findings hold."""
    own = method_module(method, "report.figures").draw(findings)
    yield from islice(own, 1)
    yield from shared_figures(findings)
    yield from own


def shared_figures(findings: Findings) -> Iterator[Figure]:
    """Yield the figures of the shared steps, for those whose tables the findings hold."""
    # Imported only if needed, since they load statsmodels.
    if any(table.name.startswith("outcome_") for table in findings.tables):
        from cohortatlas.plots import outcomes

        yield from outcomes.draw(findings)


def private_figures(
    findings: Findings, study: Study, model: Model, patients: pd.DataFrame
) -> Iterator[Figure]:
    """Yield the figures that show individual patients."""
    module = method_module(model.method, "report.private_figures")
    yield from module.draw(findings, study, model, patients)
    if any(name.startswith("outcome_") for name in findings.private):
        from cohortatlas.plots import outcomes

        yield from outcomes.draw_private(findings)


def write_figures(figures: Iterator[Figure], folder: Path, dpi: int, simulated: bool) -> None:
    """Write the figures into `files` inside the folder, and their captions beside that."""
    save(save_figures(figures, folder / "files", dpi=dpi, simulated=simulated), folder)
