from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import analysis_of, job
from cohortatlas.models import read_patients
from cohortatlas.pipeline.describing import describe_outcomes
from cohortatlas.storage import load, save

with job() as step:
    study = load(Study, step.input.study)
    answers = read_patients(step.input.patients, study)
    save(describe_outcomes(study, answers, analysis_of(step)), step.output.findings)
