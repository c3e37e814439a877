import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from cohortatlas.cli import app
from cohortatlas.cohort.features import feature_columns
from cohortatlas.config.parse import parse_config
from cohortatlas.io.read import read_cohort
from cohortatlas.starter.write import write_starter

RNG = np.random.default_rng(0)
IDS = RNG.choice(10**6, 40, replace=False)
PEOPLE = {"Patient ID": IDS, "Age": RNG.integers(20, 90, 40), "Gender": RNG.choice(["F", "M"], 40)}
MANY = {"row_id": range(200), "pid": RNG.choice(IDS, 200)}


@pytest.fixture
def starter(tmp_path, monkeypatch):
    """The cohort that init describes for these tables, and the whole checked config."""
    monkeypatch.chdir(tmp_path)

    def init(**tables):
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(f"{name}.csv", index=False, sep=";")
        result = CliRunner().invoke(app, ["init", *(f"{name}.csv" for name in tables)])
        if result.exception:
            raise result.exception
        raw = yaml.safe_load((tmp_path / "config.yaml").read_text())
        return raw["cohorts"]["main"], parse_config(raw)

    return init


def test_roles_are_found_in_any_order(starter, tmp_path):
    ids = {"row_id": MANY["row_id"], "patient_id": MANY["pid"]}
    labs = {"day": RNG.integers(0, 5, 200), "test": RNG.choice(["plt", "hct"], 200)}
    cohort, config = starter(
        labs=ids | labs | {"result": RNG.integers(1, 400, 200)},
        dx=ids | {"dx": RNG.choice(["E11.9", "I10", "J45.909"], 200)},
        people=PEOPLE,
        drugs=ids | {"drug": RNG.choice(["aspirin", "insulin"], 200)},
    )
    link = {"id": "patient_id"}
    assert cohort == {
        "patients": {"path": "people.csv", "id": "Patient ID", "age": "Age", "sex": "Gender"},
        "measurements": [
            {"path": "labs.csv", "time": "day", "name": "test", "value": "result"} | link
        ],
        "events": [
            {"path": "dx.csv", "code": "dx", "system": "icd10cm"} | link,
            {"path": "drugs.csv", "code": "drug", "system": "drug"} | link,
        ],
    }
    assert config.analyses["first_look"].method == "code_clusters"
    assert (
        "# labs.csv, number (may be a feature): hct, plt" in (tmp_path / "config.yaml").read_text()
    )


def test_wide_codes_in_the_patients_file(starter):
    wide = {f"DX{n}": RNG.choice(["25000", "4019", "V270", ""], 40) for n in (1, 2, 3)}
    cohort, config = starter(people=PEOPLE | wide)
    assert cohort["events"][0]["code"] == list(wide)
    assert len(read_cohort(config.cohorts["main"]).codes.vocabulary) == 3


def test_odd_columns_and_outcomes_are_kept_out_of_the_first_analysis(starter):
    odd = {"crp: #1": ["<5", *range(39)], "died": RNG.integers(0, 2, 40), "no": RNG.random(40)}
    _, config = starter(people=PEOPLE | odd)
    cohort, exclude = read_cohort(config.cohorts["main"]), config.analyses["first_look"].exclude
    assert feature_columns(cohort, None, exclude, []) == ["Age", "Gender", "no"]


def test_an_existing_config_is_never_overwritten(starter):
    starter(people=PEOPLE)
    with pytest.raises(Exception, match="must be a new file"):
        starter(people=PEOPLE)


@pytest.mark.parametrize(
    ("pattern", "rows", "code_tables"),
    [("dengue_vuong2024/*.csv", 2391, 0), ("meps2012/*.gz", 29_537, 1), ("mimic4*/*.csv", 222, 1)],
)
def test_public_data(data_folder, tmp_path, pattern, rows, code_tables):
    write_starter(sorted(data_folder.glob(pattern)), out := tmp_path / "config.yaml")
    spec = parse_config(yaml.safe_load(out.read_text())).cohorts["main"]
    assert (len(read_cohort(spec)), len(spec.events)) == (rows, code_tables)
