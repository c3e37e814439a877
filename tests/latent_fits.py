"""Quick fits of latent_map, for its tests."""

import tempfile
from functools import cache

import numpy as np
import pandas as pd
from support import analysis_of, simulated_cohort, study_of

from cohortatlas import storage
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods.latent_map.report import figures, private_figures
from cohortatlas.pipeline.runner import run_steps

FEATURES = {"age": "first", "weight": "mean", "temp": "max", "plt": "min", "hct": "max"}
QUICK = {"layers": [[], [3]], "learning_rate": [0.03, 1e-5], "epochs": [2, 12], "batch_size": 32}
QUICK |= {"label_weights": [0, 1], "steps": 30}


def settings_of(**changes):
    return analysis_of("latent_map", **{"features": FEATURES, "baselines": []} | QUICK | changes)


def fit(study, until=None, **changes):
    """What the steps give on a small grid, by name."""
    return run_steps(study, settings_of(**changes), until=until)


def reloaded(value):
    with tempfile.TemporaryDirectory() as folder:
        storage.save(value, folder)
        return storage.load(type(value), folder)


def drawn(made):
    """The names of all figures, public and private."""
    found, model = reloaded(made["findings"]), reloaded(made["model"])
    private = private_figures.draw(complete(found), made["study"], model, None)
    return {figure.name for figure in (*figures.draw(disclose(found, Policy())), *private)}


def febrile_study():
    return study_of(simulated_cohort("febrile", 2000))


FEBRILE = {
    "steps": 80,
    "phenotypes": ["shock"],
    "categories": {"severe": "shock or ascites", "low": "plt < 50", "mild": "none of the others"},
    "variables": ["alt", "sex"],
}


@cache
def febrile():
    return fit(febrile_study(), **FEBRILE)


def blobs(rows, columns=3):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"v{i}" for i in range(columns)])
