from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.profiles import reduce_profiles
from cohortatlas.methods.latent_map.settings import ProfileSettings
from cohortatlas.storage import load, save

with job() as step:
    study, settings = load(Study, step.input.study), ProfileSettings(**step.params.settings)
    save(reduce_profiles(study, settings), step.output.profiles)
