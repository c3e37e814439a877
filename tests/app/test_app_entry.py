"""Typed numbers and codes mean what they mean to `apply`."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT, cohort_of, study_of

from app import building
from cohortatlas.app.analyses import find_analyses
from cohortatlas.app.entry import NumberField
from cohortatlas.app.finder import Finder, aliases_of
from cohortatlas.app.forms import Form
from cohortatlas.app.maps.codes import CodeMap
from cohortatlas.app.maps.latent import LatentMap
from cohortatlas.app.pages import Pages
from cohortatlas.app.risk.calculator import Calculator
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.spread import Spread
from cohortatlas.describe.glossary import Glossary
from cohortatlas.errors import InputError
from cohortatlas.io.read import read_cohort
from cohortatlas.io.typed import typed_condition, typed_number


@pytest.mark.parametrize(
    ("text", "number"),
    [("0,9", 0.9), (" 0.9", 0.9), ("1.234,5", 1234.5), ("1 200", 1200), ("−3", -3), ("<5", 5)],
)
def test_a_number_is_read_as_in_a_file(text, number):
    assert typed_number(text) == number


@pytest.mark.parametrize("text", ["1,234", "inf", "7 mmol", "1,2,3", "-"])
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(InputError, match=text):
        typed_number(text)


def test_a_condition_takes_a_decimal_comma_but_keeps_its_lists_and_texts():
    assert typed_condition("0,5 < a1 <= 1,25 or ever(b>-2,5)") == "0.5 < a1 <= 1.25 or ever(b>-2.5)"
    kept = "a in [1,5] and b not in (2,3) and c == '1,5' and `d 1,5` > 1.5"
    assert typed_condition(kept) == kept
    with pytest.raises(InputError, match="two ways"):
        typed_condition("platelets < 150,000")


def test_a_field_shows_ranges_that_can_be_typed_and_asks_about_a_value_as_it_was_read():
    field = NumberField("plt", spread=Spread(1200.4, 173175, 339000, 1395000), unit="/µL")
    assert field.usual == "usually 173175 to 339000"
    assert field.read(form := Form({"plt": "250.000"})) is None
    assert form.mistakes["plt"].startswith("Far lower than any in training (1200.4 to 1395000).")
    assert form.unconfirmed["plt"] == "250 /µL"


def test_a_map_lists_a_yes_no_feature_unless_it_is_averaged(tmp_path):
    rng = np.random.default_rng(0)
    patients = pd.DataFrame({"id": np.arange(200).astype(str), "age": rng.integers(40, 90, 200)})
    days = pd.DataFrame({"id": patients["id"].repeat(2), "time": np.tile([1, 2], 200)})
    days = days.assign(rash=rng.integers(2, size=400), cough=rng.integers(2, size=400))
    study = study_of(cohort_of(patients, measurements=days))
    features = {"age": "first", "rash": "max", "cough": "mean"}
    building.keep(tmp_path, "m", study, building.latent_map(study, features=features, epochs=1))
    page = LatentMap(find_analyses(tmp_path)["m"])
    assert [own.choices for own in page.fields] == [{}, {"0": "no", "1": "yes"}, {}]
    assert {page.fields_of(row)["value1"] for row in range(20)} == {"0", "1"}


def test_the_cohorts_words_for_missing_values_apply():
    table = {"path": "a.csv", "types": {"sbp": "number"}, "missing": {"sbp": [-9]}}
    cohort = CohortSpec(patients=table)
    assert np.isnan([typed_number(text, "sbp", cohort) for text in ("-9", "NA", "")]).all()
    assert typed_number("-9", "balance", cohort) == -9


def test_the_calculator_asks_about_what_apply_marks_and_otherwise_agrees_with_it(site):
    page = Calculator(find_analyses(site.folder / "results")["mortality"])
    typed = [(60, s) for s in ("0,5", "1,5", "5,5", "11", "100")] + [(89, "6"), (105, "6")]
    rows = pd.DataFrame(typed, columns=["age", "sugar"]).assign(
        id=list("abcdefg"), sex="F", smoker=1
    )
    rows = rows.assign(diabetes=1, stroke=0, gout=0, **{"<script>": 0})
    applied = site.saved("mortality").apply(rows).fillna({"warning": ""})
    is_far = applied["warning"].str.contains("outside the training range")
    assert is_far.tolist() == [True, True, False, True, True, True, True]
    for (age, sugar), row, far in zip(typed, applied.itertuples(), is_far, strict=True):
        sent = {"age": age, "sex": "F", "disease": "diabetes", "measure0": 1, "measure1": sugar}
        shown = page.respond(form := Form(sent))
        assert bool(form.mistakes) == (not shown["explanations"]) == far
        confirmed = {f"{name}-confirmed": form.text(name) for name in form.unconfirmed}
        shown = page.respond(Form(sent | confirmed))
        assert shown["explanations"]["death"].risk.value == pytest.approx(row.risk_death)
        assert "; ".join([*shown["doubts"], *shown["beyond"]]) == row.warning
    assert applied["warning"][5].startswith("outside the training patients: age < 89; age is")


def test_a_model_of_format_1_has_a_calculator(tmp_path):
    folder = tmp_path / "private/old"
    shutil.copytree(ROOT / "tests/saved_models/format_1/comorbidity_risk/model", folder / "model")
    (folder / "patients.parquet").touch()
    pages = Pages(tmp_path, "t")
    assert "<output>" in pages.page("old", "calculator", Form("age=80"))
    assert "<output>" not in pages.page("old", "calculator", Form("age=800"))
    assert "not tested" in pages.page("old", "dashboard", Form("do=choose&on=g0-0"))


def finder_of(cohort):
    keys = cohort.codes.counts().sort_values(ascending=False).index
    return Finder(dict(zip(keys, cohort.codes.labels(keys), strict=True)), cohort.spec)


def test_a_code_is_found_by_any_spelling_or_by_its_title(real):
    finder = finder_of(real.cohort)
    for text in ("E11.9", "e119", "E11,9", "icd10cm:E11.65", "type 2 diabetes mellitus"):
        assert finder.resolve(text) == ["icd10cm:E11"]
    assert finder.resolve("I10, E11.9") == ["icd10cm:I10", "icd10cm:E11"]
    assert finder.resolve("A00.1") == ["icd10cm:A00"]
    for text in ("hypertension", "E1", "I10, nonsense", "99999", "nonsense"):
        assert finder.resolve(text) == []
    for text, name in {
        "hypertension": "icd10cm:I10",
        "ess hyp": "icd10cm:I10",
        "hypertention": "icd10cm:I10",
        "E1": "icd10cm:E11",
        "oesophageal reflux": "icd10cm:K21",
        "metfromin": "drug_name:METFORMIN",
    }.items():
        assert finder.search(text)[0] == name


def test_part_of_a_word_is_offered_but_never_taken_for_a_code():
    titles = {"I10": "Essential hypertension", "K27": "Peptic ulcer", "E11": "Type 2 diabetes"}
    labels = {f"icd10cm:{code}": f"{code} {title} NOS" for code, title in titles.items()}
    events = {"path": "a.csv", "id": "id", "code": "code", "system": "icd10cm"}
    finder = Finder(labels, CohortSpec(events=events))
    for text in ("TIA", "ess", "PEP", "2"):
        assert finder.search(text)
        assert finder.resolve(text) == []
    assert finder.resolve("ulcer") == ["icd10cm:K27"]
    assert finder.resolve("type 2 diabetes") == ["icd10cm:E11"]


def test_a_group_is_found_by_its_members_and_flags_and_no_word_passes_for_a_code(tmp_path):
    files = {"dx": "1,J44.9\n2,E11.641\n3,I10", "rx": "1,C10AA01\n2,C10AA05"}
    files["titles"] = "C10AA01,simvastatin\nC10AA05,atorvastatin"
    for name, rows in files.items():
        (tmp_path / f"{name}.csv").write_text(f"id,code\n{rows}\n")
    dx, rx = ({"path": tmp_path / f"{n}.csv", "id": "id", "code": "code"} for n in ("dx", "rx"))
    spec = CohortSpec(
        events=[
            dx | {"system": "icd10cm"},
            rx | {"system": "atc", "titles": tmp_path / "titles.csv"},
        ],
        flags={
            "lung": {"codes": {"icd10cm": ["J44"]}},
            "cmd": {"codes": {"icd10cm": ["E11", "I10"]}},
        },
        labels={"lung": "COPD"},
    )
    cohort = read_cohort(spec)
    finder = Finder(finder_of(cohort).labels, spec, aliases_of(cohort, Glossary(spec.labels)))
    assert finder.resolve("Simvastatin") == finder.search("atorvastatn") == ["atc:C10AA"]
    assert finder.alias("atc:C10AA", "simva") == "simvastatin"
    assert finder.resolve("copd") == ["icd10cm:J44"]
    assert finder.search("coma") == ["icd10cm:E11"]
    assert sorted(finder.search("cmd")) == ["icd10cm:E11", "icd10cm:I10"]
    for text in ("coma", "cmd", "T2DM", "I10, T2DM", "B12", "H1N1"):
        assert finder.resolve(text) == []
    assert finder.resolve("G35") == ["icd10cm:G35"]


def test_a_confirmation_is_of_one_value_in_one_field(site):
    page = LatentMap(find_analyses(site.folder / "results")["fever"])
    age, sugar = (own.name for own in page.fields[:2])
    sent = page.fields_of(0) | {sugar: "30", "do": "confirm"}
    assert page.typed(Form(sent | {"on": f"{sugar} 30"})).warnings == [
        "sugar is far outside the training range"
    ]
    # The value has changed since the button was drawn, or another is unconfirmed, or impossible.
    for change in ({"on": f"{sugar} 3"}, {age: "30"}, {sugar: "-30", "on": f"{sugar} -30"}):
        assert page.typed(Form(sent | {"on": f"{sugar} 30"} | change)) is None


def test_a_test_patient_beyond_training_has_the_warning_that_apply_gives(site):
    own = site.answers("mortality").query("split != 'unused'")
    rows = site.patients.loc[own.index]
    seen = rows["sugar"][own["split"] == "train"]
    applied = site.saved("mortality").apply(rows.reset_index()).set_index("id")["warning"]
    assert applied.equals(own["warning"])
    assert applied.notna().equals(~rows["sugar"].between(seen.min(), seen.max()))
    assert applied.notna().any()


@pytest.mark.parametrize(
    ("example", "code"), [("mimic4_ed_demo", "icd_code"), ("mimic3_demo", "icd9_code")]
)
def test_every_code_in_a_real_file_is_offered_as_the_reader_reads_it(data_folder, example, code):
    """One has both ICD versions, grouped; the other has ICD-9 without dots."""
    (entry,) = yaml.safe_load((ROOT / f"config/examples/{example}.yaml").read_text())[
        "cohorts"
    ].values()
    table = entry["events"] if isinstance(entry["events"], dict) else entry["events"][0]
    cohort = read_cohort(CohortSpec(events=table | {"path": data_folder / table["path"]}))
    finder, rows = finder_of(cohort), pd.read_csv(data_folder / table["path"], dtype=str)
    held = dict(zip(cohort.ids, cohort.codes.matrix.tolil().rows, strict=True))
    rows = rows.drop_duplicates(code)[::2]
    for id, text in zip(rows[table["id"]], rows[code], strict=True):
        assert set(finder.resolve(text) or finder.search(text)) & set(
            cohort.codes.vocabulary.index[held[id]]
        )


def events_of(spec, ids):
    """Each table's own rows for these patients, as text."""
    tables = [pd.read_csv(table.path, dtype=str) for table in spec.events]
    return [rows[rows[t.id].isin(ids)] for t, rows in zip(spec.events, tables, strict=True)]


@pytest.mark.parametrize("source", ["site", "real"])
def test_the_events_files_own_codes_typed_in_give_the_answer_of_apply(request, source):
    served = request.getfixturevalue(source)
    saved, page = served.saved("codes"), CodeMap(find_analyses(served.folder / "results")["codes"])
    spec = saved.manifest.cohort
    ids = page.patients.query("split == 'test'")["id"][:12]
    patients = pd.read_csv(spec.patients.path, dtype=str).set_index(spec.patients.id).loc[ids]
    events = events_of(spec, ids)
    applied = saved.apply(
        patients.rename_axis(spec.patients.id), events, accept_differences=True
    ).set_index("id")
    typed = 0
    for id, answer in applied.iterrows():
        form = Form()
        for table, rows in zip(spec.events, events, strict=True):
            for text in rows.loc[rows[table.id] == id, table.code[0]]:
                form.action, form.target, typed = "add", text, typed + 1
                page.act(form)
        subject = page.typed(form)
        assert subject.position == pytest.approx(answer[["x", "y"]].to_numpy(float))
        assert subject.part.number == answer["division"]
    assert typed > 20
