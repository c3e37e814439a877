import json
from pathlib import Path

from cohortatlas.cohort.study import Study
from cohortatlas.cohort.uses import Uses
from cohortatlas.dag.job import job
from cohortatlas.io.notes import Notes
from cohortatlas.pipeline.checks import ColumnsUsed
from cohortatlas.pipeline.notices import find_notices
from cohortatlas.storage import load

with job() as step:
    study = load(Study, step.input.study)
    ColumnsUsed(**step.params.used).check(study.cohort)
    notices = find_notices(study, load(Notes, step.input.notes), Uses(**step.params.uses))
    Path(step.output[0]).write_text(json.dumps(notices))
