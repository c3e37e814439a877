import json
from pathlib import Path

from cohortatlas.cohort.study import Study
from cohortatlas.cohort.subsets import find_subsets
from cohortatlas.dag.job import job
from cohortatlas.settings.shared import Subsets
from cohortatlas.storage import load

with job() as step:
    subsets = find_subsets(load(Study, step.input.study), Subsets(**step.params.subsets))
    Path(step.output[0]).write_text(json.dumps(subsets))
