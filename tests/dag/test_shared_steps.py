"""Outcomes and validation as jobs of the DAG."""

import pandas as pd
from support import clinic_config, planned, snakemake


def test_naming_an_outcome_adds_one_job_and_retrains_nothing(tmp_path):
    config = clinic_config(tmp_path, tree={"features": ["sugar"], "resamples": 1})
    assert "describe_outcomes" not in snakemake(tmp_path, config).stdout.replace(" ", "_")
    config["analyses"]["tree"] |= {"outcomes": ["weight"], "adjust": ["site"]}
    rules = {rule for rule, _ in planned(tmp_path, config)}
    assert "describe_outcomes" in rules
    assert not rules & {"screen_features", "grow_tree", "evaluate_guided_tree"}
    snakemake(tmp_path, config)
    effects = pd.read_csv(tmp_path / "results/report/tree/tables/effects.csv")
    assert effects["adjusted"].tolist() == [False, True]
    assert (tmp_path / "results/report/tree/figures/effects.png").is_file()
