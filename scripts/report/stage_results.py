import json
from pathlib import Path

from cohortatlas.dag.job import job
from cohortatlas.dag.paths import RESULTS
from cohortatlas.disclosure.policy import Policy
from cohortatlas.io.notes import Notes
from cohortatlas.pipeline.staging import Provenance, stage
from cohortatlas.storage import load

with job() as step:
    subsets = json.loads(Path(step.input.subsets[0]).read_text()) if step.input.subsets else {}
    checksums: dict[str, str] = {}
    for path in (step.input.checksums, *step.input.other_checksums):
        checksums |= json.loads(Path(path).read_text())
    provenance = Provenance(
        load(Notes, step.input.notes),
        checksums,
        step.params.seed,
        Policy(**step.params.policy),
    )
    stage(RESULTS, step.wildcards.analysis, subsets, provenance, step.params.fingerprint)
