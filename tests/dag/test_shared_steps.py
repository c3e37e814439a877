"""Outcomes and validation as jobs of the DAG."""

import pandas as pd
from support import clinic_config, planned, snakemake

SHARED = {"describe_outcomes", "validate_model"}


def test_outcomes_and_validation_add_their_jobs_and_retrain_nothing(tmp_path):
    config = clinic_config(tmp_path, tree={"features": ["sugar"], "resamples": 1})
    assert not SHARED & dict(planned(tmp_path, config)).keys()
    snakemake(tmp_path, config, "--until", "evaluate_guided_tree")
    pd.read_csv(tmp_path / "my patients.csv")[:300].to_csv(tmp_path / "half.csv", index=False)
    config["cohorts"]["half"] = {"patients": {"path": "half.csv", "id": "id"}}
    config["analyses"]["tree"] |= {"outcomes": "weight", "adjust": "site", "validate_on": "half"}
    rules = dict(planned(tmp_path, config)).keys()
    assert rules >= SHARED
    assert not rules & {"screen_features", "grow_tree", "evaluate_guided_tree"}
    snakemake(tmp_path, config)
    report = tmp_path / "results/report/tree"
    assert pd.read_csv(report / "tables/effects.csv")["adjusted"].tolist() == [False, True]
    assert pd.read_csv(report / "tables/validation.csv")["estimate"][0] > 0.85
    assert (report / "figures/effects.png").is_file()
    assert (tmp_path / "results/private/tree/model/development").is_dir()
