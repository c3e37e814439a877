import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients

COHORT = """
patients: {path: p.csv, id: id, sex: sex, yes_no: {shock: [1, 2]}}
events: {path: e.csv, id: id, code: code, system: icd9cm, date: day}
measurements: {path: m.csv, id: id, time: day, name: test, value: result}
index_date: seen
outcomes: {readmitted: {codes: {icd9cm: "428"}, within_days: 30}}
flags:
  severe: {where: shock}
  bad: {where: "severe or readmitted"}
  low: {where: "plt < 100"}
  sepsis: {codes: {icd9cm: "038"}}
"""
TRAINING = {
    "p": "id;sex;seen;ward;cost;shock\nzq1;F;13/02/2020;east;77,5;1\nzq2;M;01/03/2020;west;1.500;2\n"
    "zq3;M;01/03/2020;4;3;2\n",
    "e": "id,code,day\nzq1,38.9,2020-01-01\n",
    "m": "id,day,test,result\nzq1,2020-01-01,plt,80\nzq2,2020-01-01,hct,40\n",
}


@pytest.fixture
def read_new(read, tmp_path):
    saved = json.dumps(read(COHORT, **TRAINING).spec.model_dump(mode="json"))
    for value in ("zq1", "east", "77,5", "77.5"):
        assert value not in saved

    def read_files(patients, events="id,code,day\n", measurements="id,day,test,result\n", **more):
        paths = [tmp_path / f"new_{n}.csv" for n in range(3)]
        for path, text in zip(paths, (patients, events, measurements), strict=True):
            path.write_text(text)
        spec = CohortSpec.model_validate_json(saved)
        return next(read_new_patients(spec, paths[0], paths[1:2], paths[2:], **more))

    return read_files


def test_one_patient_is_read_as_in_training(read_new):
    cohort = read_new(
        "id;sex;seen;ward;cost;extra\n9;F;01/02/2020;4;1.500;<5\n",
        "id,code,day\n9,38,2020-01-15\n",
        "id,day,test,result\n9,2020-01-31,hct,41\n9,2020-01-31,unheard of,?\n",
    )
    assert cohort.columns() == ["sex", "seen", "ward", "cost", "low", "sepsis", "hct", "plt"]
    assert cohort.table["ward"].dtype == "category"
    assert cohort.numbers("cost") == [1500]
    assert cohort.flag("sepsis") == [1]
    assert cohort.measurements["hct"].to_dict() == {(0, -1): 41}
    assert_array_equal(cohort.flag("low"), [np.nan])


def test_a_patient_with_no_records_and_only_gaps(read_new):
    cohort = read_new("id,seen,ward,cost\n9,2020-02-01,,\n")
    assert cohort.codes.select(["icd9cm:038"]).toarray().tolist() == [[0]]
    assert cohort.labels("ward").isna().all()
    assert np.isnan([cohort.numbers("cost"), cohort.numbers("plt")]).all()
    with pytest.raises(InputError, match="no column 'sex'"):
        cohort.labels(cohort.sex_column)


def test_nobody_is_dropped_and_no_table_is_forgotten(read_new, read, tmp_path):
    with pytest.raises(InputError, match="patient 2: no index date"):
        read_new("id,seen\n1,2020-01-01\n2,\n")
    assert len(read_new("id,ward\n1,4\n", index_date="2021-01-01")) == 1
    with pytest.raises(InputError, match=r"e\.csv"):
        next(read_new_patients(read(COHORT).spec, tmp_path / "p.csv"))


def test_joined_columns_may_come_in_the_patients_file(read, tmp_path):
    config = "patients: {path: p.csv, id: id, join: {path: j.csv, id: id, yes_no: {y: [1, 2]}}}"
    spec = read(config, p="id,x\n1,5\n", j="id,y\n1,1\n").spec
    (tmp_path / "new.csv").write_text("id,x,y\n8,6,2\n")
    assert next(read_new_patients(spec, tmp_path / "new.csv")).table.to_dict("list") == {
        "x": [6],
        "y": [0],
    }


def test_a_test_that_was_not_done_is_a_gap_whatever_its_unit(read, tmp_path):
    config = "measurements: {path: m.csv, id: id, name: n, value: v, unit: u}"
    spec = read(config, m="id,n,v,u\n1,plt,200,10*3/uL\n1,hct,40,%\n").spec
    (tmp_path / "new.csv").write_text("id,n,v,u\n8,hct,41,%\n")
    (cohort,) = read_new_patients(spec, None, [], [tmp_path / "new.csv"])
    assert_array_equal(cohort.numbers("plt (10*3/uL)"), [np.nan])


def test_only_wanted_columns_are_read(read_new):
    patients = "id,sex,seen,ward,cost,shock\n9,F,2020-02-01,4,dear,1\n"
    cohort = read_new(patients, wanted=["severe", "shock", "hct"])
    assert cohort.columns() == ["sex", "seen", "shock", "severe", "hct"]


def test_a_fixed_index_date_holds_only_for_the_training_files(read, tmp_path):
    config = """
    patients: {path: p.csv, id: id, birth_date: born, age_at: 2015-07-01}
    events: {path: e.csv, id: id, code: code, date: day}
    index_date: 2015-01-01
    """
    tables = {"p": "id,born\n1,1980-03-01\n", "e": "id,code,day\n1,a,2014-01-01\n1,b,2023-01-01\n"}
    spec = read(config, **tables).spec
    (tmp_path / "new.csv").write_text(tables["p"])

    def seen(patients, date=None):
        (cohort,) = read_new_patients(spec, tmp_path / patients, [tmp_path / "e.csv"], [], date)
        return cohort.numbers("age")[0], len(cohort.codes.counts())

    assert seen("p.csv") == seen("new.csv", "2015-01-01") == (35, 1)
    assert seen("new.csv", "2024-01-01") == (43, 2)
    with pytest.raises(InputError, match=r"as of 2015-01-01.*--index-date"):
        seen("new.csv")
    (tmp_path / "p.csv").write_text("id,born\n1,1990-03-01\n")
    with pytest.raises(InputError, match="--index-date"):
        seen("p.csv")


def test_ages_are_not_taken_at_the_training_date(read, tmp_path):
    config = "patients: {path: p.csv, id: id, birth_date: born, age_at: 2015-07-01}"
    spec = read(config, p="id,born\n1,1980-03-01\n").spec
    (new := tmp_path / "new.csv").write_text("id,born\n2,1980-03-01\n")
    with pytest.raises(InputError, match="--index-date"):
        next(read_new_patients(spec, new))
    assert next(read_new_patients(spec, new, index_date="2024-01-01")).numbers("age") == [43]
