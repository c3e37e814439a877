import json
from pathlib import Path

from cohortatlas.cohort.study import Study
from cohortatlas.cohort.subsets import take_subset
from cohortatlas.dag.job import job
from cohortatlas.storage import load, save

with job() as step:
    condition = json.loads(Path(step.input.subsets).read_text())[step.wildcards.subset]
    subset = take_subset(load(Study, step.input.study), condition)
    save(subset, step.output.study)
    subset.cohort.identity.to_parquet(step.output.ids)
