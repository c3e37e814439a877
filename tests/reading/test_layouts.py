import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_array_equal
from support import ROOT

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients
from cohortatlas.io.read import read_cohort

OMOP = {
    "PERSON": "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth,race_concept_id,"
    "ethnicity_concept_id,person_source_value\n1,8507,1950,3,1,8527,0,x\n2,8532,1980,,,0,0,y\n",
    "observation_period": "person_id,observation_period_end_date\n1,2012-01-01\n1,2020-12-31\n"
    "2,2020-01-31\n",
    "DEATH": "person_id,death_date\n1,2020-03-01\n",
    "CONCEPT": "concept_id\tconcept_name\n201826\tType 2 diabetes\n3025315\tBody weight\n",
    "CONDITION_OCCURRENCE": "person_id,condition_concept_id,condition_start_date\n"
    "1,201826,2019-01-01\n2,0,2019-01-01\n2,201826,2020-01-11\n",
    "MEASUREMENT": "person_id,measurement_concept_id,measurement_date,value_as_number,"
    "unit_source_value\n1,3025315,2019-12-31,80,kg\n1,3025315,2020-02-01,60,kg\n1,0,2019-01-01,1,\n",
}
DEATH = "\nindex_date: 2020-01-01\noutcomes: {death: {date: death_date}}"


def test_omop(read, codes_by_id, tmp_path):
    cohort = read("omop: ." + DEATH, **OMOP)
    assert codes_by_id(cohort) == {"1": ["condition:201826"], "2": []}
    assert cohort.codes.labels(["condition:201826"]) == ["201826 Type 2 diabetes"]
    assert list(cohort.labels("sex")) == ["M", "F"]
    assert cohort.numbers("age").tolist() == [69, 39]
    assert cohort.measurements.to_dict() == {"Body weight (kg)": {(0, -1): 80}}
    assert cohort.flag("death").tolist() == [1, 0]
    assert cohort.numbers("death_days").tolist() == [60, 30]
    assert_array_equal(cohort.death_days, [60, np.nan])

    (tmp_path / "CONCEPT.csv").unlink()
    person, conditions, measured = (
        tmp_path / f"{name}.csv" for name in ("PERSON", "CONDITION_OCCURRENCE", "MEASUREMENT")
    )
    (again,) = read_new_patients(cohort.spec, person, [conditions], [measured])
    assert again.measurements.equals(cohort.measurements)
    assert again.numbers("age").tolist() == [69, 39]


def test_meds(read, codes_by_id, tmp_path):
    rows = [
        (1, None, "GENDER//F", None),
        (1, "1950-03-01", "MEDS_BIRTH", None),
        (1, "2019-01-01", "DIAGNOSIS//ICD//9//25000", None),
        (1, "2019-12-31", "LAB//50912", 1.1),
        (1, "2020-03-01", "MEDS_DEATH", None),
        (2, None, "GENDER//M", None),
        (2, "1980-01-01", "MEDS_BIRTH", None),
        (2, "2019-01-01", "Admission//ED", None),
        (2, "2020-01-31", "ICD10CM/I50.9", None),
    ]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    frame = frame.astype({"time": "datetime64[us]", "numeric_value": "float32"})
    for folder, shard in zip(("data/train", "data/held_out"), (frame[:5], frame[5:]), strict=True):
        (tmp_path / folder).mkdir(parents=True)
        shard.to_parquet(tmp_path / folder / "0.parquet")
    (tmp_path / "metadata").mkdir()
    titles = {"description": ["Creatinine", "Emergency"], "code": ["LAB//50912", "Admission//ED"]}
    pd.DataFrame(titles).to_parquet(tmp_path / "metadata/codes.parquet")

    cohort = read("meds: ." + DEATH)
    assert codes_by_id(cohort) == {"1": ["icd9cm:250"], "2": ["meds:ADMISSION//ED"]}
    assert cohort.codes.vocabulary["title"].tolist() == ["Diabetes mellitus", "Emergency"]
    assert (list(cohort.labels("sex")), cohort.numbers("age").tolist()) == (["F", "M"], [69, 40])
    assert_array_equal(cohort.numbers("Creatinine"), [1.1, np.nan])
    assert cohort.numbers("death_days").tolist() == [60, 30]
    assert_array_equal(cohort.death_days, [60, np.nan])
    assert codes_by_id(read("meds: ."))["2"] == ["icd10cm:I50", "meds:ADMISSION//ED"]


@pytest.mark.parametrize(("layout", "message"), [("omop", "no PERSON"), ("meds", "under data/")])
def test_another_folder_is_refused(read, layout, message):
    with pytest.raises(InputError, match=message):
        read(f"{layout}: .")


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
