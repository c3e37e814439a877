from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.stable_clusters.candidates import Candidate
from cohortatlas.methods.stable_clusters.choice import Choice
from cohortatlas.methods.stable_clusters.evaluation import Evaluation
from cohortatlas.methods.stable_clusters.findings import findings
from cohortatlas.methods.stable_clusters.folds import Fold
from cohortatlas.methods.stable_clusters.settings import MethodSettings
from cohortatlas.storage import load, save

with job() as step:
    settings = MethodSettings(**step.params.settings)
    folds = [load(Fold, folder) for folder in step.input.folds]
    proposals = [load(list[Candidate], folder) for folder in step.input.candidates]
    choice = load(Choice, step.input.choice)
    evaluation = Evaluation(load(Study, step.input.study), folds, proposals, choice, settings.truth)
    save(findings(evaluation, settings), step.output.findings)
