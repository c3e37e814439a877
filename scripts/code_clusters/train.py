import numpy as np

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.code_clusters.learning import learn
from cohortatlas.methods.code_clusters.settings import NetworkSettings
from cohortatlas.storage import load, save

with job() as step:
    study, settings = load(Study, step.input.study), NetworkSettings(**step.params.settings)
    save(learn(study, np.load(step.input.balanced), settings), step.output.learned)
