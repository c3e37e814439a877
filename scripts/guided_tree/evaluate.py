from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.guided_tree.evaluation import evaluate
from cohortatlas.methods.guided_tree.findings import findings
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.storage import load, save

with job() as step:
    study, training = load(Study, step.input.study), load(Training, step.input.training)
    model, settings = load(Model, step.input.model), MethodSettings(**step.params.settings)
    evaluation = evaluate(study, training, model, settings)
    save(findings(study, training, model, evaluation, settings), step.output.findings)
