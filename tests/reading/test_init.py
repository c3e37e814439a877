import numpy as np
import pandas as pd
import pytest
import rdata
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
    odd = {"crp: #1": ["#REF!", *range(39)], "died": RNG.integers(0, 2, 40), "no": RNG.random(40)}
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


@pytest.mark.parametrize("name", ["patient_nbr", "subject", "MRN", "hospital_mrn"])
def test_a_repeated_person_is_found(starter, name):
    who = [f"M{n % 15 + 100}" for n in range(40)]
    cohort, _ = starter(visits={"encounter_id": IDS, name: who, "age": PEOPLE["Age"]})
    assert cohort == {
        "patients": {"path": "visits.csv", "id": "encounter_id", "person": name, "age": "age"}
    }


def test_follow_up_codes_and_stray_words(starter, tmp_path):
    later = ["followup_months", "futime", "cause_of_death", "os_days", "time_to_event"]
    later.append("discharge_type_id")
    columns = {
        name: RNG.integers(0, 9, 40) for name in (*later, "admission_type_id", "prior_readmissions")
    }
    strays = {
        "sbp": ["??", "unable", *RNG.integers(100, 120, 38)],
        "protein": ["trace", "lots", *range(38)],
    }
    _, config = starter(people=PEOPLE | columns | strays)
    cohort, exclude = read_cohort(config.cohorts["main"]), config.analyses["first_look"].exclude
    features = feature_columns(cohort, None, exclude, [])
    assert features == ["Age", "Gender", "admission_type_id", "prior_readmissions", "sbp"]
    assert (cohort.table.dtypes[["admission_type_id", "discharge_type_id"]] == "category").all()
    assert "[trace, lots]" in " ".join(
        (tmp_path / "config.yaml").read_text().replace("#", "").split()
    )


def test_procedures_whos_codes_and_dates(starter):
    ids = {"patient_id": MANY["pid"]}
    cohort, _ = starter(
        people=PEOPLE,
        a=ids | {"icd_code": RNG.choice(["4311", "3893", "9604"], 200), "icd_version": 9},
        b=ids | {"dx": RNG.choice(["E14.9", "I10X"], 200), "seen": "2020-01-01"},
    )
    first, second = cohort["events"]
    assert (first["systems"], second["system"], second["date"]) == (
        {"9": "icd9proc"},
        "icd10who",
        "seen",
    )


def test_every_data_frame_is_named(tmp_path):
    frames = {
        "people": pd.DataFrame(PEOPLE).rename(columns={"Patient ID": "pid"}),
        "drugs": pd.DataFrame(
            {"pid": MANY["pid"], "drug": RNG.choice(["aspirin", "insulin"], 200)}
        ),
        "codebook": pd.DataFrame({"word": ["a b", "c d"], "meaning": ["e f", "g h"]}),
    }
    rdata.write_rda(
        tmp_path / "study.rda",
        {n: f.astype(dict.fromkeys(f.select_dtypes("str"), object)) for n, f in frames.items()},
    )
    advice = write_starter([tmp_path / "study.rda"], out := tmp_path / "config.yaml")
    cohort = yaml.safe_load(out.read_text())["cohorts"]["main"]
    assert (cohort["patients"]["sheet"], cohort["events"][0]["sheet"]) == ("people", "drugs")
    assert "sheet codebook" in advice[0]
