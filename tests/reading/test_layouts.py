import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_array_equal
from support import ROOT

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import parse_config
from cohortatlas.errors import InputError
from cohortatlas.io.losses import STRANDED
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


def omop_with(**tables):
    return {name: text for name, text in (OMOP | tables).items() if text}


def test_omop_follows_only_those_under_observation(read):
    periods = "person_id,observation_period_start_date,observation_period_end_date\n"
    periods += "1,2019-01-01,2020-01-21\n1,2020-02-15,2022-01-01\n2,2020-01-02,2022-01-01\n"
    cohort = read("omop: ." + DEATH, **omop_with(observation_period=periods))
    assert cohort.ids.tolist() == ["1"]
    assert (cohort.flag("death"), cohort.numbers("death_days")) == (0, 20)


@pytest.mark.parametrize(
    "name", ["{}.{}.csv", "{}_00000{}.csv", "{}/part-{}.csv", "{}_part{}.csv", "{}.csv.{}"]
)
def test_omop_tables_in_several_files(read, codes_by_id, tmp_path, name):
    for person in (1, 2):
        (path := tmp_path / name.format("drug_exposure", person)).parent.mkdir(exist_ok=True)
        path.write_text(
            f"person_id,drug_concept_id,drug_exposure_start_date\n{person},7,2019-01-01\n"
        )
    person = "person_id,gender_concept_id,year_of_birth\n1,8507,1950\n2,8551,1980\n"
    cohort = read("omop: .\nindex_date: 2020-01-01", PERSON=person)
    assert codes_by_id(cohort) == {"1": ["drug:7"], "2": ["drug:7"]}
    assert (cohort.numbers("age").tolist(), cohort.labels("sex").isna().sum()) == ([69, 39], 1)


def test_omop_measurements_keep_their_units_results_and_order(read, tmp_path):
    header = "person_id,measurement_concept_id,measurement_date,measurement_datetime,"
    header += "value_as_number,value_as_concept_id,unit_concept_id,unit_source_value\n"
    rows = "1,5,2019-01-01,2019-01-01 20:00:00,82,0,9529,kilos\n"
    rows += "1,5,2019-01-01,2019-01-01 08:00:00,80,,9529,\n"
    rows += "2,5,2019-01-01,,176,,8739,\n1,6,2019-01-01,,,9191,0,\n2,6,2019-01-01,,,9189,,\n"
    concepts = (
        "concept_id,concept_name,vocabulary_id,concept_code\n5,Weight,LOINC,1\n6,Covid,LOINC,2\n"
    )
    concepts += "9529,kilogram,UCUM,kg\n8739,pound,UCUM,lb\n"
    concepts += "9191,Positive,SNOMED,3\n9189,Negative,SNOMED,4\n"
    cohort = read("omop: .", **omop_with(MEASUREMENT=header + rows, CONCEPT=concepts))
    assert list(cohort.measurements) == ["Covid (result)", "Weight (kg)", "Weight (lb)"]
    assert cohort.numbers("Weight (kg)", "last")[0] == 82
    assert list(cohort.labels("Covid (result)")) == ["Positive", "Negative"]
    (tmp_path / "CONCEPT.csv").unlink()
    files = [tmp_path / f"{name}.csv" for name in ("PERSON", "CONDITION_OCCURRENCE", "MEASUREMENT")]
    (again,) = read_new_patients(cohort.spec, files[0], files[1:2], files[2:])
    assert again.measurements.equals(cohort.measurements)


def test_an_omop_flag_takes_in_descendants(read):
    config = "omop: .\nflags: {diabetes: {codes: {condition: '201820'}}}"
    with pytest.raises(InputError, match="CONCEPT_ANCESTOR"):
        read(config, **OMOP)
    ancestors = "ancestor_concept_id\tdescendant_concept_id\n201820\t201826\n5\t6\n"
    assert read(config, concept_ancestor=ancestors).flag("diabetes").tolist() == [1, 1]
    with pytest.raises(InputError, match=r"or one under it. Check that the ids.*domain.$"):
        read(config.replace("201820", "201829"))


def test_an_omop_table_may_have_no_rows(read):
    drugs = "person_id,drug_concept_id,drug_exposure_start_date\n"
    assert len(read("omop: .", **OMOP | {"DRUG_EXPOSURE": drugs})) == 2


def test_ready_flags_work_from_omops_source_codes(read, codes_by_id):
    rows = "person_id,condition_concept_id,condition_start_date,condition_source_value,"
    rows += "condition_source_concept_id\n1,7,2019-01-01,{},0\n2,8,2019-01-01,local 12,{}\n"
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n99,Asthma,ICD10CM,J45.909\n"
    config = "omop: .\nchronic_diseases: true"
    for code in ("E11.9", "250.00"):
        cohort = read(
            config, **omop_with(CONDITION_OCCURRENCE=rows.format(code, 99), CONCEPT=concepts)
        )
        assert (cohort.flag("diabetes").tolist(), cohort.flag("asthma").tolist()) == (
            [1, 0],
            [0, 1],
        )
        assert codes_by_id(cohort) == {"1": ["condition:7"], "2": ["condition:8"]}
    with pytest.raises(InputError, match="neither the source concepts nor"):
        read(config, CONDITION_OCCURRENCE=rows.format(44054006, 0))


def test_meds_as_real_exports_have_it(read, codes_by_id, tmp_path):
    rows = [
        (1, "1950-03-01", "MEDS_BIRTH//HOME", None, None),
        (1, "1950-03-01", "Gender/F", None, None),
        (1, "1950-03-01", "Race/5", None, None),
        (1, "2019-01-01", "PROCEDURE//ICD//9//4311", None, None),
        (1, "2019-01-01", "LAB//1//mg/L", 5, None),
        (1, "2019-01-01", "LAB//1//mg/dL", 0.5, "0.5"),
        (1, "2019-01-01", "BMI", None, "31.2"),
        (1, "2019-01-01", "CULTURE", None, "POS"),
        (1, "2020-03-01", "MEDS_DEATH//CARDIAC", None, None),
        (2, "1980-01-01", "MEDS_BIRTH", None, None),
        (2, "1980-01-01", "Race/2", None, None),
        (2, "2021-01-01", "ICD10CM/I50.9", None, None),
    ]
    frame = pd.DataFrame(
        rows, columns=["subject_id", "time", "code", "numeric_value", "text_value"]
    )
    for folder in ("data", "metadata"):
        (tmp_path / folder).mkdir()
    frame.astype({"time": "datetime64[us]", "numeric_value": "float32"}).to_parquet(
        tmp_path / "data/0.parquet"
    )
    codes = pd.DataFrame({"code": ["LAB//1//mg/L", "LAB//1//mg/dL"], "parent_codes": None})
    for titles in (codes, codes.assign(description="CRP")):
        titles.to_parquet(tmp_path / "metadata/codes.parquet")
        cohort = read("meds: ." + DEATH)
        assert sorted(cohort.measurements.select_dtypes("number").max()) == [0.5, 5, 31.2]
    assert cohort.table[["sex", "race", "age", "death_days"]].to_numpy().tolist() == [
        ["F", "Race/5", 69, 60]
    ]
    assert list(cohort.labels("CULTURE (result)")) == ["POS"]
    assert "icd9proc:4311" in codes_by_id(cohort)["1"]


@pytest.mark.parametrize("role", ["id", "person"])
def test_redcaps_repeating_rows_are_measurements(read, tmp_path, role):
    text = "record_id,redcap_repeat_instrument,redcap_repeat_instance,age,sbp\n"
    text += "a,,,60,\na,vitals,1,,120\na,vitals,2,,140\nb,,,70,\n"
    cohort = read(f"patients: {{path: p.csv, {role}: record_id, age: age}}", p=text)
    for own in (cohort, *read_new_patients(cohort.spec, tmp_path / "p.csv")):
        assert (own.ids.tolist(), own.columns()) == (["a", "b"], ["age", "sbp"])
        assert_array_equal(own.numbers("sbp"), [130, np.nan])


def test_omops_source_codes_are_not_taken_for_icd_by_their_looks(read):
    rows = "person_id,condition_concept_id,condition_start_date,condition_source_value,"
    rows += "condition_source_concept_id\n1,7,2019-01-01,{},{}\n2,8,2019-01-01,local,99.0\n"
    rows += "2,8,2019-02-01,J45.0,\n"
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n"
    concepts += "99,Heart failure,ICD9CM,428.0\n98,Angina,ICPC2,K74\n"
    for code, concept in (("K74", "98.0"), ("C10F.00", ""), ("G30..", "")):
        files = omop_with(CONDITION_OCCURRENCE=rows.format(code, concept), CONCEPT=concepts)
        assert read("omop: .\ncharlson: true", **files).numbers("charlson_score").tolist() == [0, 2]


def conditions(*codes):
    rows = "person_id,condition_concept_id,condition_start_date,condition_source_value\n"
    rows += "".join(f"{1 + (n > 0)},7,2019-01-01,{code}\n" for n, code in enumerate(codes))
    return omop_with(CONDITION_OCCURRENCE=rows)


@pytest.mark.parametrize(
    "codes",
    [("K74",), ("K74", "K86", "T90", "R05"), ("K74.01", "T90.02"), ("K74", "K86", "I10", "E11.9")],
)
def test_what_may_be_icpc_is_refused_until_the_config_says(read, codes):
    config = "omop: .\nchronic_diseases: true"
    with pytest.raises(InputError, match=r"concept ids under `condition`.*`icpc: false`"):
        read(config, **conditions(*codes))
    assert read(f"{config}\nicpc: false").flag("diabetes")[0] == 0
    flagged = "omop: .\nicpc: false\nflags: {liver: {codes: {icd10cm: [K74]}}}"
    assert read(flagged).flag("liver").tolist() == [1, 0]
    assert read("omop: .\nflags: {angina: {codes: {condition: ['7']}}}").flag("angina")[0] == 1


@pytest.mark.parametrize(
    "codes",
    [("K74", "E11", "I50", "N18"), ("K74.6", "N19", "R17"), ("ICD10:K74",), ("K746", "I10")],
)
def test_icd_source_values_are_read_whether_cut_or_whole(read, codes):
    flagged = "omop: .\nflags: {liver: {codes: {icd10cm: [K74]}}}"
    assert read(flagged, **conditions(*codes)).flag("liver").tolist() == [1, 0]


def test_a_local_number_is_not_taken_for_icd_9(read):
    config = "omop: .\ncharlson: true"
    cohort = read(config, **conditions("19799", "4280", "25000", "4019"))
    assert cohort.numbers("charlson_score").tolist() == [0, 2]


@pytest.mark.parametrize(("other", "is_liver"), [("I50.9", 0), ("I50", 1)])
def test_new_source_values_are_read_as_those_of_training(read, tmp_path, other, is_liver):
    flagged = "omop: .\nflags: {liver: {codes: {icd10cm: [K74, I50]}}}"
    cohort = read(flagged, **conditions("K74", *[other] * 30))
    (tmp_path / "new.csv").write_text(conditions("K74")["CONDITION_OCCURRENCE"])
    events = [tmp_path / "new.csv" if t.view else t.path for t in cohort.spec.events]
    measured = [table.path for table in cohort.spec.measurements]
    joins = [table.path for table in cohort.spec.patients.join]
    (new,) = read_new_patients(cohort.spec, cohort.spec.patients.path, events, measured, join=joins)
    assert cohort.flag("liver")[0] == new.flag("liver")[0] == is_liver


@pytest.mark.parametrize("settings", ["id: id", "person: id", "id: id, where: age > 20"])
def test_a_redcap_record_with_only_repeating_rows_does_not_vanish(read_noted, tmp_path, settings):
    def export(n_stranded):
        rows = [f"{n},,{20 + n},\n{n},1,,120\n" for n in range(40)]
        rows += [f"s{n},1,,150\ns{n},2,,160\n" for n in range(n_stranded)]
        return "id,redcap_repeat_instance,age,sbp\n" + "".join(rows)

    config = f"patients: {{path: p.csv, {settings}}}"
    with pytest.raises(InputError, match=r"only REDCap's repeating rows.*accept_loss: 0\.24"):
        read_noted(config, p=export(12))
    cohort, notes = read_noted(config, p=export(1))
    assert (notes.tallies[0].lost, notes.tallies[0].fates[STRANDED]) == ([STRANDED], 1)
    (new,) = read_new_patients(cohort.spec, tmp_path / "p.csv")
    assert (new.ids.tolist(), new.numbers("sbp")[-1]) == ([*cohort.ids, "s0"], 155)
    assert [np.flatnonzero(rows).tolist() for rows in new.doubts.values()] == [[len(cohort)]]


REPEATS = """id,redcap_repeat_instance,age,sbp,day
1,,50,,
1,1,,120,2020-01-01
2,,60,,
2,1,,140,2020-01-01
"""


@pytest.mark.parametrize(
    ("config", "pressures"),
    [
        ("patients: {path: p.csv, id: id, only: [age, sbp]}", [120, 140]),
        ("patients: {path: p.csv, id: id, where: age > 55}", [140]),
        (
            "patients: {path: p.csv, id: id, where: missing(redcap_repeat_instance)}\n"
            "measurements: {path: p.csv, id: id, time: day, where: not missing(day)}\n"
            "index_date: 2020-03-01",
            [120, 140],
        ),
    ],
)
def test_redcaps_repeating_rows_survive_other_settings(read, tmp_path, config, pressures):
    cohort = read(config, p=REPEATS)
    assert cohort.numbers("sbp").tolist() == pressures
    (again,) = read_new_patients(cohort.spec, path := tmp_path / "p.csv", [], [path])
    assert again.numbers("sbp").tolist() == pressures


def test_meds_codes_count_however_they_are_spelled_and_whatever_stands_beside_them(read, tmp_path):
    codes = ["ICD10:I21.9", "DX//ICD-10//I219", "ICD10GM/I21.9", "ICD10CM//I21.9//start"]
    day = pd.Timestamp("2020-01-01")
    rows = [(n, day, code, None, None) for n, code in enumerate(codes)]
    rows += [(4, None, "ICD10CM/I21.9", None, None), (5, day, "ICD10CM/I10", None, None)]
    rows += [(0, day, "RX//statin", 20, None), (1, day, "RX//statin", None, None)]
    rows += [(n, None, "GENDER", None, "FM"[n % 2]) for n in range(6)]
    rows += [(n, pd.Timestamp("1950-01-01"), "MEDS_BIRTH", None, None) for n in range(6)]
    (tmp_path / "data").mkdir()
    columns = ["subject_id", "time", "code", "numeric_value", "text_value"]
    pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / "data/0.parquet")
    flags = "{mi: {codes: {icd10cm: [I21]}}, statin: {codes: {meds: [RX//statin]}}}"
    table = read(f"meds: .\nflags: {flags}").table
    assert table["mi"].tolist() == [True] * 5 + [False]
    assert table["statin"].tolist() == [True] * 2 + [False] * 4
    assert table["sex"].tolist() == list("FMFMFM")


def write_meds(folder, rows, parents=None):
    """Thirty subjects who are seen in 2019 and 2021, and these further rows."""
    usual = [("1950-01-01", "MEDS_BIRTH"), ("2019-01-01", "ICD10CM/I10"), ("2021-01-01", "VISIT")]
    rows = [*rows, *((n, *row) for n in range(30) for row in usual)]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code"])
    for name in ("data", "metadata"):
        (folder / name).mkdir()
    frame.astype({"time": "datetime64[us]"}).to_parquet(folder / "data/0.parquet")
    if parents:
        codes = pd.DataFrame(parents.items(), columns=["code", "parent_codes"])
        codes.to_parquet(folder / "metadata/codes.parquet")


def test_an_undated_meds_death_is_never_taken_for_survival(read_noted, tmp_path):
    write_meds(tmp_path, [(0, None, "MEDS_DEATH"), (1, "2021-01-01", "MEDS_DEATH")])
    with pytest.raises(InputError, match=r"1 of 2 deaths have no date.*accept_loss: 0\.5"):
        read_noted("meds: ." + DEATH)
    cohort, notes = read_noted("meds: .\naccept_loss: 0.5" + DEATH)
    assert (len(cohort), cohort.flag("death").sum()) == (29, 1)
    assert notes.tallies[0].fates["died on an unknown date"] == 1
    cohort, notes = read_noted("meds: .")
    assert cohort.flag("death_recorded").sum() == 2
    assert "death_recorded" in cohort.never_features
    assert "Some deaths have no date" in notes.cautions[0]


def test_an_omop_death_is_dated_by_either_column_or_else_refused(read, tmp_path):
    deaths = "person_id,death_date,death_datetime\n1,,{}\n"
    cohort = read("omop: ." + DEATH, **OMOP | {"DEATH": deaths.format("2020-03-01 10:00")})
    assert cohort.table[["death", "death_days"]].to_numpy().tolist() == [[1, 60], [0, 30]]
    assert cohort.flag("death_recorded").tolist() == [1, 0]
    with pytest.raises(InputError, match="1 of 1 deaths have no date"):
        read("omop: ." + DEATH, DEATH=deaths.format(""))
    names = ("PERSON", "CONDITION_OCCURRENCE", "MEASUREMENT", "DEATH", "observation_period")
    person, events, measured, *join = (tmp_path / f"{name}.csv" for name in names)
    new = {"join": join, "follow_up_end": [], "wanted": ["death"]}
    with pytest.raises(InputError, match=r"no date.*remove them"):
        next(read_new_patients(cohort.spec, person, [events], [measured], "2020-01-01", **new))


def test_a_flag_finds_meds_codes_through_their_parents(read, codes_by_id, tmp_path):
    codes = ["ICD10CM/I21.9", "DX//7", "DX//8", "DX//9"]
    parents = {"DX//7": ["SNOMED/1", "ICD10CM/I21.4"], "DX//8": ["DX//7"], "DX//9": None}
    write_meds(tmp_path, [(n, "2019-05-01", code) for n, code in enumerate(codes)], parents)
    cohort = read("meds: .\nflags: {mi: {codes: {icd10cm: I21}}}")
    assert cohort.flag("mi").tolist() == [1] * 3 + [0] * 27
    assert codes_by_id(cohort)["1"] == ["icd10cm:I10", "meds:DX//7", "meds:VISIT"]
    data = [tmp_path / "data"]
    (again,) = read_new_patients(cohort.spec, data[0], data, data)
    assert_array_equal(again.flag("mi"), cohort.flag("mi"))


@pytest.mark.parametrize("role", ["", ", person: study_no"])
def test_redcaps_events_are_one_persons_visits(read_noted, role):
    rows = "".join(f"{n},{when}_arm_1,{120 + n}\n" for n in range(3) for when in ("start", "end"))
    config = f"patients: {{path: p.csv{role}}}"
    cohort, notes = read_noted(config, p=f"study_no,redcap_event_name,sbp\n{rows}")
    assert cohort.people.tolist() == [0, 0, 1, 1, 2, 2]
    assert "REDCap's events are read as visits" in notes.cautions[0]
