"""Outcomes and validation as jobs of the DAG."""

import re

import pandas as pd
import pytest
from support import snakemake

pytestmark = pytest.mark.xdist_group("mishaps")
SHARED = {"describe_outcomes", "validate_model"}


def test_outcomes_and_validation_add_their_jobs_and_retrain_nothing(clinic):
    folder, config = clinic
    assert not SHARED & {log.stem for log in folder.glob("results/logs/status/*.log")}
    pd.read_csv(folder / "my patients.csv")[:300].to_csv(folder / "half.csv", index=False)
    config["cohorts"]["half"] = {"patients": {"path": "half.csv", "id": "id"}}
    config["analyses"]["status"] |= {"outcomes": "weight", "adjust": "site", "validate_on": "half"}
    rules = set(re.findall(r"rule (\w+):", snakemake(folder, config).stdout))
    assert rules >= SHARED
    assert not rules & {"screen_features", "grow_tree", "evaluate_guided_tree"}
    report = folder / "results/report/status"
    assert pd.read_csv(report / "tables/effects.csv")["adjusted"].tolist() == [False, True]
    assert pd.read_csv(report / "tables/validation.csv")["estimate"][0] > 0.85
    assert (report / "figures/effects.png").is_file()
    assert (folder / "results/private/status/model/development").is_dir()
