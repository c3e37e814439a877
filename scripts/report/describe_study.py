import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import analysis_of, job
from cohortatlas.describe.overview import ANSWERS, Overview
from cohortatlas.io.notes import Notes
from cohortatlas.models import load_model, read_patients
from cohortatlas.storage import load, save

with job() as step:
    study = load(Study, step.input.study)
    overview = Overview(
        study,
        analysis_of(step),
        read_patients(step.input.patients, study, ANSWERS),
        pd.read_parquet(step.input.ids),
        load(Notes, step.input.notes),
    )
    columns = load_model(step.input.model).needs().required
    save(overview.findings(columns, step.params.categorical), step.output.findings)
