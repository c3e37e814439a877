import hashlib
import json
from pathlib import Path

from cohortatlas.cohort.read import read_cohort
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.dag.job import job
from cohortatlas.storage import save

with job() as step:
    spec = CohortSpec.model_validate_json(step.params.spec)
    cohort = read_cohort(spec)
    save(cohort, step.output.cohort)
    cohort.identity[["id"]].to_parquet(step.output.ids)

    checksums = {}
    for path in spec.files():
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        checksums[f"{step.wildcards.cohort}: {path.name}"] = digest
    Path(step.output.checksums).write_text(json.dumps(checksums))
