from cohortatlas.cohort.study import Study
from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.dag.job import job
from cohortatlas.storage import load, save

with job() as step:
    rows = balanced_training_rows(load(Study, step.input.study), step.params.group)
    save(rows, step.output.rows)
