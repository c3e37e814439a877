from pathlib import Path

from cohortatlas.cohort.study import Study
from cohortatlas.dag.garbage import collecting
from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.disclosure.findings import complete
from cohortatlas.models import load_model, read_patients
from cohortatlas.pipeline.figures import private_figures, write_figures
from cohortatlas.pipeline.joining import joined
from cohortatlas.storage import load

with job() as step:
    study = load(Study, step.input.study)
    outcomes = load(Findings, step.input.outcomes) if step.input.outcomes else None
    glossary = Glossary.from_json(step.params.glossary)
    figures = private_figures(
        glossary.annotated(complete(joined(load(Findings, step.input.findings), outcomes))),
        study,
        load_model(step.input.model),
        read_patients(step.input.patients, study),
        glossary,
    )
    write_figures(
        collecting(figures), Path(step.output.figures), step.params.dpi, study.cohort.simulated
    )
