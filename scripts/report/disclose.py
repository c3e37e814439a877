from pathlib import Path

import pandas as pd

from cohortatlas.dag.devices import device_behind
from cohortatlas.dag.job import job
from cohortatlas.describe.findings import Findings
from cohortatlas.disclosure.policy import Policy
from cohortatlas.pipeline.tables import write_copies
from cohortatlas.storage import load

with job() as step:
    write_copies(
        load(Findings, step.input.findings),
        step.params.about | {"device": device_behind(step.input.findings)},
        pd.read_parquet(step.input.ids)["person"].nunique(),
        Policy(**step.params.policy),
        Path(step.output.tables),
    )
