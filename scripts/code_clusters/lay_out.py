from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.code_clusters.layout import lay_out
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.settings import MapSettings
from cohortatlas.storage import load, save

with job() as step:
    study, learned = load(Study, step.input.study), load(Learned, step.input.learned)
    save(lay_out(study, learned, MapSettings(**step.params.settings)), step.output.maps)
