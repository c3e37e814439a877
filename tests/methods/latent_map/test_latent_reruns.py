"""Changed phenotypes retrain nothing, and changed patients do."""

import os

import numpy as np
import pandas as pd
from support import snakemake

from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.storage import load

PROFILES = "results/private/fever/work/profiles"


def test_profiles_are_remade_only_when_training_could_differ(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "c"])
    table.to_csv(path := tmp_path / "patients.csv", index=False)

    def remade(*arguments, ill="c > 0.5", kept="a > 0.1"):
        flags = {"ill": {"where": ill}, "kept": {"where": kept}}
        analysis = {"method": "latent_map", "cohort": "clinic", "features": ["a", "b"]}
        config = {
            "cohorts": {"clinic": {"patients": {"path": path.name}, "flags": flags}},
            "analyses": {"fever": analysis | {"where": "kept", "phenotypes": ["ill"]}},
        }
        return "reduce_profiles" in snakemake(tmp_path, config, PROFILES, *arguments).stdout

    assert remade()
    assert not remade(ill="c > 0.9")
    assert remade("--dry-run", kept="a > 0.2")
    table[:150].to_csv(path, index=False)
    os.utime(path, (0, 0))
    assert remade("--dry-run")


def test_default_features_leave_out_what_a_flag_derives_from(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "c"])
    table.to_csv(tmp_path / "patients.csv", index=False)
    cohort = {"patients": {"path": "patients.csv"}, "flags": {"ill": {"where": "c > 0.5"}}}
    analysis = {"method": "latent_map", "cohort": "clinic", "phenotypes": ["ill"]}
    snakemake(tmp_path, {"cohorts": {"clinic": cohort}, "analyses": {"fever": analysis}}, PROFILES)
    assert load(Profiles, tmp_path / PROFILES).space.features == ["a", "b"]
