"""Every name and value in a config must match something."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cohortatlas.config.text import check_text
from cohortatlas.errors import InputError
from cohortatlas.settings.expressions import parse

FILES = {
    "p": "id,sex,smoker,site,race\n1,F,yes,01,unknown\n2,M,no,02,white\n3,M,,02,white\n",
    "e": "id,c,drug\n1,I50.9,aspirin\n2,J45,insulin\n",
    "m": "id,day,shock,ward\n1,1,0,A\n1,2,1,ICU\n2,1,0,A\n2,2,0,A\n",
}
COHORT = """
patients: {path: p.csv, id: id, %s}
events:
  - {path: e.csv, id: id, code: c, system: icd10cm}
  - {path: e.csv, id: id, code: drug, system: drug_name}
measurements: {path: m.csv, id: id, time: day}
flags: {%s}
"""


@pytest.mark.parametrize(
    ("table", "flag", "message"),
    [
        ("never_features: smokr", "", "'smokr'. Did you mean 'smoker'"),
        ("ignore: [sit]", "", "no column 'sit'"),
        ("ignore: lab_*", "", "no column 'lab_"),
        ("rename: {rase: origin}", "", "no column 'rase'"),
        ("missing: unkown", "", "Did you mean 'unknown'"),
        ("where: \"sex == 'Female'\"", "", "Its values are: F, M"),
        ("", "x: {where: \"sex != 'Male'\"}", "Its values are: F, M"),
        ("", "x: {where: \"race in ['white', 'blak']\"}", "'blak', which nobody has"),
        ("", "x: {where: site == 3}", "Its values are: 1, 2"),
        ("", "x: {codes: {drug_name: [aspirin, insuline]}}", "Did you mean 'INSULIN'"),
        *(
            ("", f"x: {{where: {condition}}}", "`shock == 0` for always, or `ever")
            for condition in ("shock < 1", "shock <= 0", "0.5 > shock", "1 - shock == 1")
        ),
        ("", "x: {codes: {icd9cm: '428'}}", "the events have none"),
    ],
)
def test_what_matches_nothing_is_refused(read, table, flag, message):
    with pytest.raises(InputError, match=message):
        read(COHORT % (table, flag), **FILES)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("where: \"smoker == 'Y'\"", [1, 0, np.nan]),
        ("where: \"site != '01'\"", [0, 1, 1]),
        ("codes: {icd10cm: I50.x}", [1, 0, 0]),
        ("codes: {icd10cm: 'I4*-I50*'}", [1, 0, 0]),
        *(
            (f'where: "{c}"', [0, 1, np.nan])
            for c in ("not shock", "shock == 0", "shock != 1", "shock == 'no'", "ward != 'ICU'")
        ),
        ("where: shock != 0", [1, 0, np.nan]),
        ("where: ever(shock < 1)", [1, 1, np.nan]),
        ("where: ever(shock == 0)", [1, 1, np.nan]),
        ("where: \"ever(shock and ward == 'A')\"", [0, 0, np.nan]),
    ],
)
def test_what_is_plainly_meant_is_matched(read, flag, expected):
    cohort = read(COHORT % ("missing: [-9, refused], never_features: x", f"x: {{{flag}}}"), **FILES)
    assert_array_equal(cohort.flag("x"), expected)


def test_long_measurements_settings_name_things_measured(read):
    config = "measurements: {path: m.csv, id: id, name: n, value: v, ignore: lactat}"
    with pytest.raises(InputError, match="Did you mean 'lactate'"):
        read(config, m="id,n,v\n1,lactate,2\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb:\n  c: 1\n  c: 2\n", "line 4: 'c' is given on line 3 too"),
        ("a:\n  classes: [010]\n", "line 2: YAML reads 010 as 8"),
        ("a: 1\nb: 2020-13-01\n", "line 2: There is no such date"),
        ("where: !missing(age)\n", "line 1: .*write `not`"),
        ("a: {path:p.csv}\n", "space after the colon"),
        ('a: "C:\\data"\n', "single quotes"),
        ("index_date: 24:00\n", "reads 24:00 as 1440"),
        ("a: [1, 2\nb: 3\n", "line 2: expected ',' or .*starts on line 1"),
        ("a:\n\tb: 1\n", "(?s)line 2.*not tabs"),
    ],
)
def test_mistakes_in_the_text_are_named_by_line(tmp_path, text, message):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        check_text(path)


def test_anchors_and_ordinary_numbers_pass(tmp_path):
    (path := tmp_path / "c.yaml").write_text(
        "a: &a {x: 0, y: 0.5}\nb: {<<: *a, x: 30_000, z: '010'}\n"
    )
    assert check_text(path) is None


def test_a_condition_that_is_too_deep_is_refused():
    with pytest.raises(ValueError, match="at most 150 steps"):
        parse("age" + "+1" * 1200 + " > 5")
