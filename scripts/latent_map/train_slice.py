from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.settings import GridSettings
from cohortatlas.methods.latent_map.stack import train_slice
from cohortatlas.storage import load, save

with job() as step:
    points = load(Profiles, step.input.profiles).points_of("train")
    settings = GridSettings(**step.params.settings)
    save(train_slice(points, settings, step.wildcards.slice, step.params.seed), step.output.trained)
