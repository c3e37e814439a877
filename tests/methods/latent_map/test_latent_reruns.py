"""Changed phenotypes retrain only the encoders, and another selection retrains everything."""

import numpy as np
import pandas as pd
from latent_fits import settings_of
from support import planned, snakemake

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.methods import declared
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.storage import load

PROFILES = "results/private/listed/work/profiles"


def test_profiles_are_remade_only_when_the_grid_could_differ(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "c"])
    table.to_csv(path := tmp_path / "patients.csv", index=False)

    def config(ill="c > 0.5", kept="a > 0.1", focus="ill"):
        flags = {"ill": {"where": ill}, "kept": {"where": kept}, "old": {"where": "b > 0.5"}}
        analysis = {"method": "latent_map", "cohort": "clinic"}
        listed = {"features": ["a", "b"], "where": "kept", "phenotypes": ["ill", "old"]}
        return {
            "cohorts": {"clinic": {"patients": {"path": path.name}, "flags": flags}},
            "analyses": {"listed": analysis | listed | {"focus": focus}},
        }

    def is_remade(**changes):
        return ("reduce_profiles", "listed") in planned(tmp_path, config(**changes), PROFILES)

    snakemake(tmp_path, config(), PROFILES)
    assert load(Profiles, tmp_path / PROFILES).space.features == ["a", "b"]
    assert not is_remade(ill="c > 0.9", focus="old")
    assert is_remade(kept="a > 0.2")


def test_of_the_steps_that_train_only_the_encoders_depend_on_the_labels():
    before, after = (
        settings_of(phenotypes=["shock", "dengue"], focus=f) for f in ("shock", "dengue")
    )
    stale, spec = {"study"}, CohortSpec(simulate={"kind": "febrile"})
    for step in declared("latent_map").steps:
        if stale & set(step.needs) or step.own_settings(before, spec) != step.own_settings(
            after, spec
        ):
            stale.update(step.gives)
    assert stale & {"profiles", "trained", "baselines", "encoders"} == {"encoders"}
