from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.code_clusters.choice import choose
from cohortatlas.methods.code_clusters.design import DENOISING
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.model import Map
from cohortatlas.methods.code_clusters.naming import build_model
from cohortatlas.methods.code_clusters.settings import ChoiceSettings
from cohortatlas.models import save_model
from cohortatlas.storage import load, save

with job() as step:
    study, learned = load(Study, step.input.study), load(Learned, step.input.learned)
    choice = choose(study, learned, ChoiceSettings(**step.params.settings))
    chart = load(dict[str, Map], step.input.maps)[DENOISING]
    model = build_model(study, len(learned.keys), chart, choice.clusters)
    save(choice, step.output.choice)
    save_model(model, study.cohort, step.output.model)
