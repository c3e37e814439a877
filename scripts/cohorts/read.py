import json
from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.dag.job import job
from cohortatlas.io.checksums import checksums_of
from cohortatlas.io.read import read_with_notes
from cohortatlas.storage import save

with job() as step:
    spec = CohortSpec.model_validate_json(step.params.spec)
    cohort, notes = read_with_notes(spec)
    save(notes, step.output.notes)
    save(cohort, step.output.cohort)
    cohort.identity.to_parquet(step.output.ids)

    Path(step.output.checksums).write_text(json.dumps(checksums_of(spec, step.wildcards.cohort)))
