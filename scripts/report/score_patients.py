import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.models import load_model, score_patients, with_unselected
from cohortatlas.storage import load

with job() as step:
    patients = score_patients(load_model(step.input.model), load(Study, step.input.study))
    everyone = pd.read_parquet(step.input.ids, columns=["id"])["id"]
    with_unselected(patients, everyone).to_parquet(step.output.patients, index=False)
