from cohortatlas.dag.job import job
from cohortatlas.methods.stable_clusters.candidates import propose
from cohortatlas.methods.stable_clusters.folds import Fold
from cohortatlas.methods.stable_clusters.settings import MixtureSettings
from cohortatlas.stats.seeds import seed_for
from cohortatlas.storage import load, save

with job() as step:
    fold, settings = load(Fold, step.input.fold), MixtureSettings(**step.params.settings)
    seed = seed_for(step.params.seed, "mixtures", step.wildcards.fold)
    save(propose(fold, settings, seed), step.output.candidates)
