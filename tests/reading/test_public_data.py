"""Reading the public data sets of config/examples."""

import pandas as pd
import pytest
import yaml
from support import ROOT

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import parse_config
from cohortatlas.io.read import read_cohort


@pytest.mark.parametrize(
    ("example", "patients"),
    {
        "dengue_tuan2015": 5726,
        "dengue_vuong2024": 2391,
        "meps2012": 29_537,
        "mimic3_demo": 100,
        "mimic4_ed_demo": 64,
        "nhanes_mortality": 19_253,
        "omop_synthea": 28,
        "yale_ed": 59_813,
    }.items(),
)
def test_public_data_loads_by_config_alone(data_folder, example, patients):
    raw = yaml.safe_load((ROOT / f"config/examples/{example}.yaml").read_text())
    (spec,) = parse_config(raw | {"data_folder": data_folder}).cohorts.values()
    assert read_cohort(spec).identity["person"].nunique() == patients


def test_real_codes_agree_with_pandas(data_folder):
    path = data_folder / "nhanes_codes/diagnoses.csv.gz"
    events = {"path": path, "id": "seqn", "code": "icd10", "system": "icd10cm"}
    counts = read_cohort(CohortSpec(events=events)).codes.counts()
    rows = pd.read_csv(path, dtype=str).query("icd10.str.match('[A-Z]')")
    assert (
        counts.to_dict() == rows.groupby("icd10cm:" + rows.icd10.str[:3]).seqn.nunique().to_dict()
    )
