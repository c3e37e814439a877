import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cohortatlas.cohort.code_systems import category_of, is_well_formed, normalise
from cohortatlas.cohort.flags import codes_behind, listed_in
from cohortatlas.cohort.spec import FlagSpec
from cohortatlas.cohort.terms.diseases import CHRONIC_DISEASES
from cohortatlas.errors import InputError
from cohortatlas.io.titles import official

MIXED = "id,code,v\n1,E11.9,10\n2,E849,9\n3,25000,9\n4,E849,10\n5,I50.9,ICD-10\n"
BY_VERSION = "events: {path: e.csv, id: id, code: code, system_column: v%s}"


@pytest.fixture
def codes_of(read, codes_by_id):
    def read_codes(cells, settings="system: icd9cm"):
        text = "\n".join(["id,code", *(f'{n},"{cell}"' for n, cell in enumerate(cells))])
        cohort = read(f"events: {{path: e.csv, id: id, code: code, {settings}}}", e=text)
        return ["".join(keys).partition(":")[2] for keys in codes_by_id(cohort).values()]

    return read_codes


def test_icd9_categories(codes_of):
    cells = ["042", "0420", "042.0", "250.00", "25000", "250", " v27.0", "E8490", "E849.0"]
    assert codes_of(cells) == [*["042"] * 3, *["250"] * 3, "V27", "E849", "E849"]


def test_lost_zeros_return_only_in_a_dotted_column(codes_of):
    assert codes_of(["8", "38", "38.9", "38,9"]) == ["008", "038", "038", "038"]
    complete = official("icd9cm").query("complete").index
    without_zeros = [str(int(code)) for code in complete[::25] if code.isdigit() and int(code) > 99]
    for damaged in (["42", "389", "25000"], ["42.0", "25000.0"], without_zeros):
        with pytest.raises(InputError, match="lost their leading zeros"):
            codes_of(damaged)


@pytest.mark.parametrize("system", ["icd9cm", "icd10cm"])
@settings(derandomize=True, max_examples=200, deadline=None)
@given(data=st.data())
def test_every_spelling_of_a_real_code_is_that_code(system, data):
    codes = official(system).index
    code = codes[data.draw(st.integers(0, len(codes) - 1))]
    category = category_of(code, system)
    written = category + data.draw(st.sampled_from([".", ""])) + code[len(category) :]
    written = data.draw(st.sampled_from([str.lower, " {} ".format, str]))(written)
    assert normalise(written, system) == normalise(code, system) == code
    assert is_well_formed(code, system)
    assert category in codes


def test_levels(codes_of):
    assert codes_of(["E11.65", "I10"], "system: ICD-10, level: full") == ["E1165", "I10"]
    assert codes_of(["250.01", "E849.0"], "system: icd9cm, level: 4") == ["2500", "E8490"]
    assert codes_of(["A10BA02"], "system: atc") == ["A10BA"]
    assert codes_of(["A10BA02"], "system: atc, level: 3") == ["A10"]


def test_each_row_is_in_its_own_system_with_its_title(read, codes_by_id):
    cohort = read(BY_VERSION % "", e=MIXED + "6,A14.1,10\n")
    keys = [key for (key,) in codes_by_id(cohort).values()]
    assert cohort.codes.labels(keys) == [
        *("E11 Type 2 diabetes mellitus", "E849 Place of occurrence", "250 Diabetes mellitus"),
        *("E84 Cystic fibrosis", "I50 Heart failure", "A14"),
    ]
    with pytest.raises(InputError, match="`systems`"):
        read(BY_VERSION % "", e=MIXED + "6,I10,0\n")
    assert codes_by_id(read(BY_VERSION % ", systems: {0: icd10cm}"))["6"] == ["icd10cm:I10"]


def test_the_grouper_joins_both_versions(read, codes_by_id):
    flags = "\nflags: {failure: {codes: {icd10cm: I50}}}"
    cohort = read(BY_VERSION % ", grouper: ccs" + flags, e=MIXED)
    codes = codes_by_id(cohort)
    assert codes["1"] == codes["3"] == ["ccs:49"]
    assert cohort.codes.labels(["ccs:49"]) == ["49 Diabetes mellitus without complication"]
    assert codes_behind(["failure"], cohort) == codes["5"] == ["ccs:108"]


def test_own_titles(read):
    config = "events: {path: e.csv, id: id, code: code, system: atc, titles: t.csv}"
    cohort = read(config, e="id,code\n1,A10BA02\n1,C10AA01\n", t="atc;name\na10ba;Biguanides\n")
    assert cohort.codes.labels(cohort.codes.vocabulary.index) == ["A10BA Biguanides", "C10AA"]


def test_every_row_is_accounted_for(read_noted):
    config = (
        "patients: {path: p.csv, id: id}\nevents: {path: e.csv, id: id, code: c, system: icd9cm}"
    )
    events = "id,c\n1,250\n1,250.1\n1,-1\n1,-9.0\n2,99999\n2,?\n2,\n2,oops\n3,401\n,401\n,\n"
    cohort, notes = read_noted(config, p="id\n1\n2\n", e=events)
    assert list(cohort.codes.vocabulary.index) == ["icd9cm:250"]
    assert cohort.codes.matrix.toarray().tolist() == [[1], [0]]
    placeholders = [f"placeholder {word}, not a code" for word in ("-1", "-9", "99999", "?")]
    once = [
        "empty row, header, total or note",
        "no code",
        "not a well-formed code",
        "no id",
        "id matches no patient",
    ]
    assert notes.tallies[-1].fates == {"kept": 2} | dict.fromkeys([*placeholders, *once], 1)
    with pytest.raises(InputError, match="nearly none of its ids"):
        read_noted(config, e="id,c\n1,250\n" + "01,250\n" * 50)
    with pytest.raises(InputError, match="most values are not codes"):
        read_noted(config, e="id,c\n1,I10\n2,J45\n2,250\n")


def test_wide_events_equal_long_ones(read, codes_by_id):
    wide = "id,DX1,DX2,DX3\n1,250.00,401.9,\n2,,,\n3,38,,250\n"
    cohort = read("events: {path: e.csv, id: id, code: DX*, system: icd9cm}", e=wide)
    expected = {"1": ["icd9cm:250", "icd9cm:401"], "2": [], "3": ["icd9cm:038", "icd9cm:250"]}
    assert codes_by_id(cohort) == expected


def test_flags_see_codes_in_full_detail(read):
    flags = "{fibrillation: {codes: {icd9cm: '427.3'}}, range: {codes: {icd9cm: 250-427.1}}}"
    config = f"events: {{path: e.csv, id: id, code: c, system: icd9cm}}\nflags: {flags}"
    cohort = read(config, e="id,c\n1,427.31\n2,427.1\n3,249\n4,401.9\n")
    assert cohort.flag("fibrillation").tolist() == [1, 0, 0, 0]
    assert cohort.flag("range").tolist() == [0, 1, 0, 1]
    assert codes_behind(["fibrillation"], cohort) == ["icd9cm:427"]


@pytest.mark.parametrize("stem", ["diabetes", "250", "E14-E10", ""])
def test_a_flag_that_could_never_hold_is_refused(stem):
    with pytest.raises(ValidationError, match="not a code"):
        FlagSpec(codes={"icd10cm": [stem]})


def test_ready_definitions(read_noted):
    cohort, notes = read_noted(BY_VERSION % "" + "\nchronic_diseases: true", e=MIXED)
    assert len(cohort.spec.flags) == 19
    assert cohort.flag("diabetes").tolist() == [1, 0, 1, 0, 0]
    assert any("not been clinically reviewed" in remark for remark in notes.remarks)
    for system in ("icd9cm", "icd10cm"):
        real = official(system).reset_index().query("code.str.len() <= 5")
        for stems in CHRONIC_DISEASES.values():
            ends = {normalise(end, system) for stem in stems[system] for end in stem.split("-")}
            assert ends <= set(real["code"])
            assert np.any(listed_in({system: stems[system]}, real[real["code"].isin(ends)]))
