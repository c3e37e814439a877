import json
from pathlib import Path

from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.subsets import compare_subsets
from cohortatlas.storage import load, save

with job() as step:
    conditions = json.loads(Path(step.input.subsets).read_text())
    folders = zip(conditions, step.input.findings, strict=True)
    findings = {name: load(Findings, folder) for name, folder in folders}
    save(compare_subsets(conditions, findings), step.output.findings)
