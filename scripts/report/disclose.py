import json
from pathlib import Path

import pandas as pd

from cohortatlas.dag.devices import device_behind
from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.disclosure.policy import Policy
from cohortatlas.pipeline.joining import joined
from cohortatlas.pipeline.tables import with_notices, write_copies
from cohortatlas.storage import load

with job() as step:
    shared = {name: load(Findings, step.input[name]) for name in step.params.shared}
    notices = json.loads(Path(step.input.notices).read_text())
    write_copies(
        with_notices(joined(load(Findings, step.input.findings), **shared), notices),
        step.params.about | {"device": device_behind(step.input.findings)},
        pd.read_parquet(step.input.ids)["person"].nunique(),
        Policy(**step.params.policy),
        Glossary.from_json(step.params.glossary),
        Path(step.output.tables),
    )
