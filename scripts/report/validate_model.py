from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.models import load_model
from cohortatlas.pipeline.development import Development
from cohortatlas.pipeline.validating import validate_study
from cohortatlas.storage import load, save

with job() as step:
    cohorts = (load(Cohort, folder) for folder in step.input.cohorts)
    findings = validate_study(
        load_model(step.input.model),
        load(Development, step.input.development),
        load(Study, step.input.study),
        zip(step.params.cohorts, cohorts, strict=True),
    )
    save(findings, step.output.findings)
