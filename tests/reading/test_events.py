import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cohortatlas import storage
from cohortatlas.cohort.code_systems import category_of, is_well_formed, normalise
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import codes_behind, listed_in
from cohortatlas.cohort.spec import FlagSpec
from cohortatlas.cohort.study import select_study
from cohortatlas.cohort.terms.diseases import CHRONIC_DISEASES
from cohortatlas.cohort.terms.official import official
from cohortatlas.describe.labels import Labels
from cohortatlas.errors import InputError
from cohortatlas.settings.shared import Grouping, Selection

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


def test_an_untitled_group_is_named_by_its_commonest_member_in_training(read, tmp_path):
    config = "events: {path: e.csv, id: id, code: code, system: atc, titles: t.csv}\n"
    config += "patients: {path: p.csv, id: id}"
    early = ["C10AA01"] * 20 + ["C10AA05"] * 35 + ["J05AF05"] * 3 + ["J05AF07", "A10BA02"] * 20
    drugs = early + ["C10AA01", "J05AF05"] * 50
    titles = "C10AA01,simvastatin\nC10AA05,atorvastatin\nJ05AF05,lamivudine\nA10BA02,metformin"
    cohort = read(
        config,
        e="id,code\n" + "".join(f"{n},{code}\n" for n, code in enumerate(drugs)),
        p="id,late\n" + "".join(f"{n},{int(n >= len(early))}\n" for n in range(len(drugs))),
        t=f"atc,name\n{titles}\nA10BA,Biguanides\n",
    )
    storage.save(cohort, tmp_path / "stored")
    cohort = storage.load(Cohort, tmp_path / "stored")
    study = select_study(cohort, Selection(split={"test_where": "late"}), Grouping(), 1)
    keys, codes = list(cohort.codes.vocabulary.index), study.cohort.codes
    assert codes.labels(keys) == ["A10BA Biguanides", "C10AA e.g. atorvastatin", "J05AF"]
    takers = np.sum(np.array(drugs)[study.rows("train")] == "C10AA05")
    assert Labels(study.cohort).holders_of_codes(keys).tolist() == [20, takers, 73]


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
            assert ends - set(real["code"]) <= {"E14", "F00", "F051", "I64", "J46"}  # WHO's
            assert np.any(listed_in({system: stems[system]}, real[real["code"].isin(ends)]))


@pytest.mark.parametrize(
    ("system", "cell", "codes"),
    [
        *(
            ("icd10cm", mark.join(["I10", "E11.9"]), "E11 I10")
            for mark in (", ", " ", ";", "|", "/")
        ),
        ("icd10cm", "['I10', 'E119']", "E11 I10"),
        ("icd10who", "E11.2† N08.3*", "E11 N08"),
        ("icd10cm", "250.00, E11.9", "E11"),
        ("icd9cm", "250.00, E11.9", "250"),
        ("icd9cm", "250,401", "250 401"),
        ("icd9cm", "250,01", "250"),
        ("icd10cm", "E11 9", "E11"),
        ("icd10cm", "Vitamin B12 deficiency", ""),
        ("atc", "A10BA02 C10AA01", "A10BA C10AA"),
        ("drug, code_separator: +", "a + b", "A B"),
    ],
)
def test_several_codes_in_a_cell(read, system, cell, codes):
    config = f"events: {{path: e.csv, id: id, code: c, accept_loss: 1, system: {system}}}"
    assert " ".join(read(config, e=f'id,c\n1,"{cell}"\n').codes.vocabulary["code"]) == codes


@pytest.mark.parametrize("system", ["icd10who", "icd10"])
def test_whos_codes_count_as_their_diseases(read, system):
    config = f"events: {{path: e.csv, id: id, code: c, system: {system}}}\nchronic_diseases: true"
    cohort = read(config, e="id,c\n1,E14.9\n2,I64X\n3,F009\n4,J46X\n")
    flags = [cohort.flag(name) for name in ("diabetes", "stroke", "dementia", "asthma")]
    assert np.array_equal(flags, np.eye(4))


def test_national_padding_is_no_part_of_a_code(codes_of):
    assert codes_of(["I10X", "I10.X", "I10-", "DI109"], "system: icd10who, level: full") == [
        *["I10"] * 3,
        "I109",
    ]


def test_procedures_are_not_diagnoses(read):
    text = "id,code,v\n1,4311,9\n2,3893,9\n3,0117,9\n4,0DH63UZ,10\n"
    with pytest.raises(InputError, match="are procedures"):
        read(BY_VERSION % "", e=text)
    codes = read(BY_VERSION % ", systems: {9: icd9proc, 10: icd10pcs}").codes
    labels = codes.labels(["icd9proc:4311", "icd10pcs:0DH63UZ"])
    assert "gastrostomy" in labels[0]
    assert "Feeding Device" in labels[1]


@pytest.mark.parametrize(
    ("spoil", "message", "remedy"),
    [
        (lambda id_, code: (id_.lstrip("0"), code), "leading zeros", "accept_loss: 0.5"),
        (lambda id_, code: ("x" + id_, code), "matches no patient", "other_patients: true"),
        (lambda id_, code: (id_, "E11.9"), "mixes ICD versions", "accept_loss: 0.5"),
    ],
)
def test_a_large_loss_stops_the_run_until_it_is_accepted(read_noted, spoil, message, remedy):
    config = "patients: {path: p.csv, id: id}\n"
    config += "events: {path: e.csv, id: id, code: c, system: icd9cm, %s}"
    ids = [f"{n:04}" for n in range(1, 101)]

    def files(n_spoilt):
        rows = [
            spoil(id_, "250.00") if n < n_spoilt else (id_, "401.9") for n, id_ in enumerate(ids)
        ]
        return {"p": "\n".join(["id", *ids]), "e": "\n".join(map(",".join, [("id", "c"), *rows]))}

    with pytest.raises(InputError, match=message) as refusal:
        read_noted(config % "", **files(50))
    assert remedy in str(refusal.value)
    assert read_noted(config % remedy)[0].codes.counts().to_dict() == {"icd9cm:401": 50}
    assert len(read_noted(config % "", **files(3))[1].tallies[-1].lost) == 1


def test_charlson_and_elixhauser(read):
    patients = {
        "a": ["I21.4", "E11.9", "E11.22", "N18.3"],
        "b": ["C34.1", "C78.7", "K70.3", "K76.6"],
        "c": ["4280", "25000", "042", "27801", "311"],
        "d": ["I10"],
    }
    rows = [
        f"{who},{code},{10 if code[0].isalpha() else 9}"
        for who, own in patients.items()
        for code in own
    ]
    config = BY_VERSION % "" + "\ncharlson: true\nelixhauser: true"
    cohort = read(config, e="\n".join(["id,code,v", *rows]))
    assert len(cohort.spec.flags) == 17 + 31 + 3
    # Worked from the published weights. The milder of two forms of a disease adds nothing.
    assert cohort.numbers("charlson_score").tolist() == [1 + 2 + 2, 6 + 3, 1 + 1 + 6, 0]
    assert cohort.numbers("charlson_score_2011").tolist() == [1 + 1, 6 + 4, 2 + 2, 0]
    assert cohort.numbers("elixhauser_score").tolist() == [5, 12 + 11, 7 - 4 - 3, 0]


def test_pcs_codes_get_their_zeros_back_and_diagnoses_are_not_taken_for_them(read):
    rows = "id,c\n1,210093\n1,0DTJ4ZZ\n1,027034Z\n1,5A1955Z\n1,E11.9\n"
    cohort = read("events: {path: e.csv, id: id, code: c, system: icd10pcs}", e=rows)
    assert set(cohort.codes.vocabulary["code"]) == {"0210093", "0DTJ4ZZ", "027034Z", "5A1955Z"}


@pytest.mark.parametrize("space", [" ", "", "\u00a0"])
def test_only_confirmed_german_diagnoses_count(read_noted, codes_by_id, space):
    cells = ["I21.9 G", "I10.90 G", "M17.1 G L", "E11.- G", "I21.9 A", "I50.1 V", "I63.9 Z R"]
    text = "id,c\n" + "".join(f"{n},{c.replace(' ', space)}\n" for n, c in enumerate(cells))
    config = "events: {path: e.csv, id: id, code: c, system: icd10who, level: full}"
    cohort, notes = read_noted(config, e=text)
    found = [[code.partition(":")[2] for code in own] for own in codes_by_id(cohort).values()]
    assert found == [["I219"], ["I1090"], ["M171"], ["E11"], [], [], []]
    assert [notes.tallies[0].fates[fate] for fate in notes.tallies[0].lost] == [3]
    assert cohort.spec.events[0].certainty_marks


def test_text_after_a_code_is_never_taken_for_part_of_it(read_noted, codes_by_id):
    cells = ["I21.4A", "I21 9", "I10", "J45.9", "I21.9 no", "I21.9 2"]
    text = "id,c\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    cohort, notes = read_noted("events: {path: e.csv, id: id, code: c, system: icd10who}", e=text)
    assert [len(own) for own in codes_by_id(cohort).values()] == [1, 1, 1, 1, 0, 0]
    assert set(notes.malformed["e.csv"]) == {"I21.9 no", "I21.9 2"}
