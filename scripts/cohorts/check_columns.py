from pathlib import Path

from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.storage import load

with job() as step:
    cohort, used = load(Study, step.input.study).cohort, step.params.used
    columns = cohort.columns()
    excluded = matching(used["exclude"], columns)
    # Asking for a column is what refuses a damaged one.
    for name in matching(used["named"], columns):
        if name not in excluded:
            cohort.column(name)
    if used["every_feature"]:
        feature_columns(cohort, None, used["exclude"], used["named"])
    Path(step.output[0]).touch()
