import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.choice import CHOSEN, choose
from cohortatlas.methods.latent_map.grid import TrainedRun
from cohortatlas.methods.latent_map.held_out import Baseline
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.scoring import Judge
from cohortatlas.methods.latent_map.settings import ChoiceSettings
from cohortatlas.models import save_model
from cohortatlas.storage import load, save

with job() as step:
    study, profiles = load(Study, step.input.study), load(Profiles, step.input.profiles)
    settings = ChoiceSettings(**step.params.settings)
    judge = Judge.of(study, profiles, settings, "validation")
    choice = choose(
        [pd.read_parquet(file) for file in step.input.scores],
        [run for folder in step.input.trained for run in load(list[TrainedRun], folder)],
        load(list[Baseline], step.input.baselines),
        judge,
        settings,
    )
    save(choice, step.output.choice)
    model = Model.build(study, profiles, choice.networks[CHOSEN], settings)
    save_model(model, study.cohort, step.output.model)
