from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.baselines import lay_out_baselines
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.settings import BaselineSettings
from cohortatlas.storage import load, save

with job() as step:
    profiles = load(Profiles, step.input.profiles)
    settings = BaselineSettings(**step.params.settings)
    save(lay_out_baselines(profiles, settings, step.params.seed), step.output.baselines)
