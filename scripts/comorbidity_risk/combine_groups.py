import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.comorbidity_risk.bands import BandFit
from cohortatlas.methods.comorbidity_risk.combination import combine
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings
from cohortatlas.models import save_model
from cohortatlas.storage import load, save

with job() as step:
    settings = MethodSettings(**step.params.settings)
    bands = [load(dict[str, BandFit], folder) for folder in step.input.bands]
    sample = load(Sample, step.input.sample)
    searched = load(dict[str, pd.DataFrame], step.input.searched)
    model, grid = combine(sample, searched, bands, settings.pooled_rows)
    save(grid, step.output.grid)
    save_model(model, load(Study, step.input.study).cohort, step.output.model)
