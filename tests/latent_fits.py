"""latent_map fitted in one process, for its tests."""

import tempfile
from functools import cache

import numpy as np
import pandas as pd
from cohortatlas.results.disclosure import disclose
from support import simulated_cohort, study_of

from cohortatlas import storage
from cohortatlas.methods.latent_map import figures, private_figures
from cohortatlas.methods.latent_map.baselines import lay_out_baselines
from cohortatlas.methods.latent_map.choice import CHOSEN, choose
from cohortatlas.methods.latent_map.evaluation import evaluate
from cohortatlas.methods.latent_map.findings import findings
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.profiles import reduce_profiles
from cohortatlas.methods.latent_map.scoring import Judge, score_slice
from cohortatlas.methods.latent_map.settings import Settings, slice_names
from cohortatlas.methods.latent_map.stack import train_slice

FEATURES = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
QUICK = {"layers": [[], [3]], "learning_rate": [0.03, 1e-5], "epochs": [2, 12], "batch_size": 32}


def settings_of(**changes):
    basics = {"method": "latent_map", "cohort": "c", "features": FEATURES, "baselines": []}
    return Settings(**basics | QUICK | changes)


def fit(study, settings):
    profiles = reduce_profiles(study, settings)
    points, judge = profiles.points_of("train"), Judge.of(study, profiles, settings, "validation")
    slices = [train_slice(points, settings, name, study.seed) for name in slice_names(settings)]
    baselines = lay_out_baselines(profiles, settings, study.seed)
    scores, runs = (
        [score_slice(part, judge) for part in slices],
        [r for part in slices for r in part],
    )
    choice = choose(scores, runs, baselines, judge, settings)
    model = Model.build(study, profiles, choice.networks[CHOSEN], settings)
    return study, profiles, model, choice, baselines, settings


def reloaded(value):
    with tempfile.TemporaryDirectory() as folder:
        storage.save(value, folder)
        return storage.load(type(value), folder)


def reported(study, settings):
    """The findings and the names of all figures."""
    _, profiles, model, choice, baselines, _ = fit(study, settings)
    model = reloaded(model)
    found = reloaded(findings(evaluate(study, profiles, model, choice, baselines, settings)))
    drawn = [*figures.draw(disclose(found)), *private_figures.draw(found, study, model, None)]
    return found, {figure.name for figure in drawn}


def febrile_study():
    return study_of(simulated_cohort("febrile", 2000))


@cache
def febrile():
    categories = {"severe": "shock or ascites", "low": "plt < 50", "mild": "none of the others"}
    settings = settings_of(phenotypes=["shock"], categories=categories, variables=["alt", "sex"])
    return fit(febrile_study(), settings)


def blobs(rows, columns=3):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"v{i}" for i in range(columns)])
