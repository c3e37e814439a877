from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.choice import Choice
from cohortatlas.methods.latent_map.evaluation import evaluate
from cohortatlas.methods.latent_map.findings import findings
from cohortatlas.methods.latent_map.held_out import Baseline
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.storage import load, save

with job() as step:
    evaluation = evaluate(
        load(Study, step.input.study),
        load(Profiles, step.input.profiles),
        load(Model, step.input.model),
        load(Choice, step.input.choice),
        load(list[Baseline], step.input.baselines),
        MethodSettings(**step.params.settings),
    )
    save(findings(evaluation), step.output.findings)
