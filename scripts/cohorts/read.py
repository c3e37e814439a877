import hashlib
import json
from pathlib import Path

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.dag.job import job
from cohortatlas.io.read import read_with_notes
from cohortatlas.storage import save

with job() as step:
    spec = CohortSpec.model_validate_json(step.params.spec)
    cohort, notes = read_with_notes(spec)
    save(notes, step.output.notes)
    save(cohort, step.output.cohort)
    cohort.identity.to_parquet(step.output.ids)

    checksums = {}
    names = [path.name for path in spec.files()]
    for path in spec.files():
        name = path.name if names.count(path.name) == 1 else Path(*path.parts[-2:])
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        checksums[f"{step.wildcards.cohort}: {name}"] = digest
    Path(step.output.checksums).write_text(json.dumps(checksums))
