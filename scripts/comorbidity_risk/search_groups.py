from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.comorbidity_risk.groups import search_groups
from cohortatlas.methods.comorbidity_risk.sample import draw_sample
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings
from cohortatlas.storage import load, save

with job() as step:
    settings = GroupSettings(**step.params.settings)
    sample = draw_sample(load(Study, step.input.study), settings)
    save(sample, step.output.sample)
    save(search_groups(sample, settings), step.output.searched)
