from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.stable_clusters.layout import lay_out_fold
from cohortatlas.methods.stable_clusters.settings import MapSettings
from cohortatlas.storage import load, save

with job() as step:
    study, settings = load(Study, step.input.study), MapSettings(**step.params.settings)
    save(lay_out_fold(study, int(step.wildcards.fold), settings), step.output.fold)
