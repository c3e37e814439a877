from pathlib import Path

from cohortatlas.dag.job import job
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.settings import GuideSettings
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.models import save_model
from cohortatlas.storage import load

with job() as step:
    training, settings = load(Training, step.input.training), GuideSettings(**step.params.settings)
    steering = Steering(training, settings)
    if step.input.decisions:
        steering.replay(step.input.decisions[0])
    steering.finish()
    save_model(Model.of(steering.tree, training, settings), training.cohort, step.output.model)
    Path(step.output.decisions).write_text(steering.decisions(), encoding="utf-8")
