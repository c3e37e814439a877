from cohortatlas.cohort.study import Study
from cohortatlas.dag.job import job
from cohortatlas.methods.latent_map.grid import TrainedRun
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.scoring import Judge, score_slice
from cohortatlas.methods.latent_map.settings import PhenotypeSettings
from cohortatlas.storage import load

with job() as step:
    study, profiles = load(Study, step.input.study), load(Profiles, step.input.profiles)
    judge = Judge.of(study, profiles, PhenotypeSettings(**step.params.settings), "validation")
    score_slice(load(list[TrainedRun], step.input.trained), judge).to_parquet(step.output.scores)
