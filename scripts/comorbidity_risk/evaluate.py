import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.comorbidity_risk.evaluation import evaluate
from cohortatlas.methods.comorbidity_risk.findings import findings
from cohortatlas.methods.comorbidity_risk.model import Model
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings
from cohortatlas.storage import load, save

with job() as step:
    settings = MethodSettings(**step.params.settings)
    sample, model = load(Sample, step.input.sample), load(Model, step.input.model)
    grid = load(pd.DataFrame, step.input.grid)
    evaluation = evaluate(load(Study, step.input.study), sample, model, settings)
    save(findings(sample, model, grid, evaluation, settings), step.output.findings)
