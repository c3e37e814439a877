import numpy as np

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.guided_tree.screening import screen
from cohortatlas.methods.guided_tree.settings import ScreenSettings
from cohortatlas.storage import load, save

with job() as step:
    study, settings = load(Study, step.input.study), ScreenSettings(**step.params.settings)
    save(screen(study, np.load(step.input.balanced), settings), step.output.training)
