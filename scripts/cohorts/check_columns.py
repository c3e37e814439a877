from pathlib import Path

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.pipeline.checks import ColumnsUsed
from cohortatlas.storage import load

with job() as step:
    ColumnsUsed(**step.params.used).check(load(Study, step.input.study).cohort)
    Path(step.output[0]).touch()
