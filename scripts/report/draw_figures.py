from pathlib import Path

from cohortatlas.dag.garbage import collecting
from cohortatlas.dag.job import job
from cohortatlas.pipeline.figures import report_figures, write_figures
from cohortatlas.pipeline.tables import read_copies

with job() as step:
    copies = read_copies(Path(step.input.tables))
    figures = report_figures(copies.about["method"], copies.report, copies.glossary)
    write_figures(
        collecting(figures), Path(step.output.figures), step.params.dpi, copies.about["simulated"]
    )
