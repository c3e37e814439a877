from functools import cache, reduce
from operator import getitem

import jsonschema
import pytest
import yaml
from support import ROOT

from cohortatlas.config.parse import parse_config
from cohortatlas.reference import generated_files, schema

CONFIGS = [path for path in sorted(ROOT.glob("config/**/*.yaml")) if "decisions" not in path.name]


@cache
def validator():
    jsonschema.Draft202012Validator.check_schema(generated := schema())
    return jsonschema.Draft202012Validator(generated)


def test_the_schema_and_the_reference_page_are_up_to_date():
    for name, text in generated_files().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, (
            "Run python -m cohortatlas.reference"
        )


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_every_shipped_config_meets_the_schema(path):
    validator().validate(yaml.safe_load(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_every_shipped_config_fits_its_data(path, data_folder):
    raw = yaml.safe_load(path.read_text(encoding="utf-8")) | {"data_folder": data_folder}
    assert parse_config(raw).analyses.keys() == raw["analyses"].keys()


def test_the_schema_refuses_an_unknown_key():
    raw = yaml.safe_load((ROOT / "config/config.yaml").read_text(encoding="utf-8"))
    raw["analyses"]["status"]["max_leafs"] = 4
    with pytest.raises(jsonschema.ValidationError):
        validator().validate(raw)


@pytest.mark.parametrize(
    ("path", "shorthand"),
    [
        (("cohorts", "clinic", "labels"), {"smoker": "Smoker"}),
        (("cohorts", "clinic", "patients", "missing"), [-9, "unknown"]),
        (("analyses", "risk", "outcomes"), {"admission": "admitted"}),
        (("analyses", "clusters", "k"), 4),
        (("analyses", "clusters", "outcomes"), {"admission": "admitted"}),
        (("analyses", "map", "features"), ["age", "weight"]),
    ],
)
def test_the_schema_takes_the_settings_shorthands(path, shorthand):
    risk = {"diseases": ["copd"], "outcomes": {"death": {"event": "died"}}}
    raw = {
        "cohorts": {"clinic": {"patients": {"path": "patients.csv"}}},
        "analyses": {
            "risk": {"method": "comorbidity_risk", "cohort": "clinic", **risk},
            "clusters": {"method": "stable_clusters", "cohort": "clinic"},
            "map": {"method": "latent_map", "cohort": "clinic"},
        },
    }
    reduce(getitem, path[:-1], raw)[path[-1]] = shorthand
    validator().validate(raw)
