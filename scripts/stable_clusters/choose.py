from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.stable_clusters.candidates import Candidate
from cohortatlas.methods.stable_clusters.choice import choose, chosen_model
from cohortatlas.methods.stable_clusters.folds import Fold
from cohortatlas.methods.stable_clusters.settings import ChoiceSettings
from cohortatlas.models import save_model
from cohortatlas.storage import load, save

with job() as step:
    study = load(Study, step.input.study)
    folds = [load(Fold, folder) for folder in step.input.folds]
    proposals = [load(list[Candidate], folder) for folder in step.input.candidates]
    choice = choose(study, folds, proposals, ChoiceSettings(**step.params.settings))
    save(choice, step.output.choice)
    save_model(chosen_model(folds, proposals, choice), study.cohort, step.output.model)
