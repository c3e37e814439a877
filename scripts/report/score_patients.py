import json
from pathlib import Path

import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.models import load_model, score_patients, with_unselected
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.development import summarise_development
from cohortatlas.pipeline.folders import SUBSET_MARK
from cohortatlas.storage import load, save

with job() as step:
    model, study = load_model(step.input.model), load(Study, step.input.study)
    patients = score_patients(model, study)
    everyone = pd.read_parquet(step.input.ids, columns=["id"])["id"]
    with_unselected(patients, everyone).to_parquet(step.output.patients, index=False)

    design = Design.model_validate_json(step.params.design)
    if subset := step.wildcards.analysis.partition(SUBSET_MARK)[2]:
        conditions = json.loads(Path(step.input.subsets).read_text())
        design = design.model_copy(update={"subset": conditions[subset]})
    save(summarise_development(model, study, patients, design), step.output.development)
