"""Reading a folder in the OMOP common data model."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients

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


def test_another_folder_is_refused(read):
    with pytest.raises(InputError, match="no PERSON"):
        read("omop: .")
