import re

import pytest
import yaml
from support import ROOT

from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError

CONFIG = """
cohorts:
  clinic:
    patients: {path: patients.csv, id: seqn, age: age, sex: sex}
    events:
      - {path: diagnoses.csv, id: seqn, code: icd10, system: icd10cm}
    measurements:
      - {path: daily.csv, id: seqn, time: day, name: test, value: result}
    flags:
      diabetes: {codes: {icd9cm: ["250"], icd10cm: [E10, E11]}}
      severe: {where: "shock == 1 or alt > 1000"}
analyses:
  falls:
    method: stable_clusters
    cohort: clinic
    where: "cc_fall >= 1"
    outcomes: [severe]
    k: {min: 2, max: 20}
"""
FILES = {
    "patients.csv": "SEQN,age,sex,shock,cc_fall\n1,30,F,0,1\n",
    "diagnoses.csv": "seqn,icd10\n1,E11\n",
    "daily.csv": "seqn,day,test,result\n1,1,ALT,30\n",
}


@pytest.fixture
def parse(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return lambda text: parse_config(yaml.safe_load(text) | {"data_folder": tmp_path})


def test_settings_left_out_default_to_the_papers(parse, tmp_path):
    config = parse(CONFIG)
    assert config.cohorts["clinic"].files() == [tmp_path / name for name in FILES]
    assert (config.seed, config.analyses["falls"].n_neighbors) == (1, [2, 15, 150])


MISTAKES = [
    ("outcomes:", "outcome:", "analyses.falls.outcome: unknown key. Did you mean 'outcomes'?"),
    ("age: age", "age: agee", "has no column 'agee'. Did you mean 'age'?"),
    ("cc_fall >=", "cc_fal >=", "no column 'cc_fal'. Did you mean 'cc_fall'?"),
    ("alt >", "ast >", "flag severe: the cohort has no column 'ast'"),
    ("diagnoses.csv", "diagnosis.csv", "there is no file"),
    ("stable_clusters", "stable_cluster", "Did you mean 'stable_clusters'?"),
    ("cohort: clinic", "cohort: clinics", "there is no cohort 'clinics'"),
    ('["250"]', "[042]", "put this value in quotes"),
    ("system: icd10cm", "system: snomed", "no events table has any of its code systems"),
    ("min: 2,", "min: 30,", "min must not be above max"),
    ("max: 20", "max: 2000", "less than or equal to 100"),
    (">= 1", "=> 1", "cannot read the condition"),
    ("  falls:", "  ../falls:", "a name may hold only"),
    ("id: seqn, age", "age", "patients needs id"),
    (", value: result", "", "need both name and value"),
    (
        "    flags:",
        "    index_date: 2020-01-01\n    flags:",
        "diagnoses.csv needs its column of dates",
    ),
    ("    flags:", "    look_back_days: 30\n    flags:", "need index_date"),
    ("    flags:", "    omop: cdm\n    flags:", "a cohort needs either"),
    ("    flags:", "    simulate: {kind: febrile}\n    flags:", "cannot have tables"),
]


@pytest.mark.parametrize(("right", "wrong", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_put_in_plain_words(parse, right, wrong, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(CONFIG.replace(right, wrong))


def test_mistakes_are_reported_together(parse):
    text = CONFIG
    for right, wrong, _ in MISTAKES[:4]:
        text = text.replace(right, wrong)
    with pytest.raises(InputError, match="has 4 mistakes") as refusal:
        parse(text)
    assert all(message in str(refusal.value) for *_, message in MISTAKES[:4])


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_the_shipped_configs_are_valid(path):
    assert parse_config(yaml.safe_load(path.read_text())).analyses
