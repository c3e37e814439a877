from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.code_clusters.choice import Choice
from cohortatlas.methods.code_clusters.evaluation import evaluate
from cohortatlas.methods.code_clusters.findings import findings
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.settings import MethodSettings
from cohortatlas.storage import load, save

with job() as step:
    settings = MethodSettings(**step.params.settings)
    study, learned = load(Study, step.input.study), load(Learned, step.input.learned)
    choice, model = load(Choice, step.input.choice), load(Model, step.input.model)
    evaluation = evaluate(study, learned, load(dict[str, Map], step.input.maps), choice, settings)
    save(findings(study, learned, choice, model, evaluation, settings), step.output.findings)
