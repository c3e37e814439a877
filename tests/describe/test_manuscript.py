"""Who was analysed, labels and names, and the Word file."""

import docx
import numpy as np
import pandas as pd
import pytest
from awkward import QUICK, cohort_entry
from matplotlib.text import Text

from cohortatlas.api import fit
from cohortatlas.describe.glossary import Glossary
from cohortatlas.methods import METHODS
from cohortatlas.settings.labels import ColumnLabel

LABELS = {
    "sbp": {"label": "Systolic pressure", "unit": "mmHg"},
    "sex": {"label": "Sex", "values": {1: "Male", 2: "Female"}},
    "ill": {"label": "Illness", "values": {0: "Well", 1: "<Ill>\x0b"}},
}


@pytest.fixture(scope="module")
def visits():
    rng, n = np.random.default_rng(0), 1503
    ill = 1 * (rng.random(n) < 0.3)
    sbp = np.where(rng.random(n) < 0.1, np.nan, rng.normal(120 + 30 * ill, 12).round())
    columns = {"id": range(n), "person": rng.integers(1000, size=n), "age": rng.integers(5, 90, n)}
    return pd.DataFrame(columns | {"sex": rng.integers(1, 3, n), "sbp": sbp, "ill": ill})


@pytest.fixture(scope="module")
def result(visits):
    cohort = {
        "patients": {"data": visits, "id": "id", "person": "person", "age": "age", "sex": "sex"}
    }
    cohort |= {"labels": LABELS, "flags": {"adult": {"where": "age >= 18"}}}
    settings = {"group": "ill", "where": "adult", "max_leaves": 2, "resamples": 2}
    return fit("guided_tree", cohort, name="t", figures={"dpi": 50}, progress=False, **settings)


def test_the_flow_counts_visits_and_people_from_the_file_to_the_split(visits, result):
    adults, flow = visits[visits["age"] >= 18], result.tables["flow"].set_index("stage")
    counts = flow[["n", "people"]].to_numpy().tolist()
    children = visits.drop(adults.index)
    assert counts[:3] == [
        [len(rows), rows["person"].nunique()] for rows in (visits, children, adults)
    ]
    assert np.sum(counts[3:], axis=0).tolist() == counts[2]
    assert (
        f"{len(adults):,} visits by {adults['person'].nunique():,} people"
        in result.summary["analysed"]
    )
    assert result.tables["definitions"].iloc[0].tolist() == ["adult", "age >= 18"]


def test_table_one_covers_everyone_by_class_with_missing_counts(visits, result):
    table = result.tables["table_one"].set_index(["group", "feature"])
    adults = visits[visits["age"] >= 18]
    for group, rows in {"all": adults, "ill: 1": adults[adults["ill"] == 1]}.items():
        expected = [len(rows), rows["sbp"].isna().sum(), rows["sbp"].median()]
        assert table.loc[(group, "sbp"), ["n", "missing", "median"]].tolist() == expected
        assert table.loc[(group, "sex: 2"), "count"] == (rows["sex"] == 2).sum()
    assert table.loc[("all", "sex: 2"), "feature_label"] == "Sex: Female"


def test_both_word_files_hold_the_study_under_its_labels(visits, result, tmp_path):
    result.save(tmp_path)
    size = (visits["age"] >= 18).sum()
    for audience, n in (("private", size), ("report", 5 * round(size / 5))):
        document = docx.Document(tmp_path / audience / "t/manuscript.docx")
        texts = [paragraph.text for paragraph in document.paragraphs]
        assert {"Methods", "Results", "Figures", "Tables"} <= set(texts)
        figures = len(list((tmp_path / "report/t/figures").glob("*.png")))
        assert (len(document.inline_shapes) > figures) == (audience == "private")
        assert sum(text.startswith("Figure ") for text in texts) == len(document.inline_shapes)
        files = [f for own in {"report", audience} for f in (tmp_path / own).rglob("*.png")]
        embedded = {part.blob for part in document.part.package.image_parts}
        assert embedded == {file.read_bytes() for file in files}
        heading, *rows = ([cell.text for cell in row.cells] for row in document.tables[0].rows)
        assert heading[1] == f"All (n = {n:,})" and heading[3].startswith("Illness: <Ill> (n = ")
        assert {"Systolic pressure (mmHg)", "Sex: Female"} <= {row[0] for row in rows}
    assert "Systolic pressure (mmHg)" in (tmp_path / "report/index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "labelled"),
    [
        ("diabetes + sbp ≥ 140", "Known diabetes + Pressure (mmHg) ≥ 140"),
        (
            "no diabetes and (SBP < 100 or unknown)",
            "no Known diabetes and (Pressure (mmHg) < 100 or unknown)",
        ),
        ("sex = 1", "sex = Male"),
        ("sex: 10", "sex: 10"),
        ("E11 Type 2 diabetes mellitus", "E11 Type 2 diabetes mellitus"),
        ("N18 Chronic kidney disease (CKD) and ckd", "N18 Chronic kidney disease (CKD) and Renal"),
        ("A10BA metformin + ckd", "A10BA metformin + Renal"),
        ("Z131 Encounter for screening for diabetes", None),
        ("V180 Family history of diabetes", None),
        ("A10BA Drugs for diabetes", None),
        ("46271022 Kidney failure (CKD)", None),
        ("N18 Chronic kidney…, diabetes", "N18 Chronic kidney…, Known diabetes"),
        ("250 patients with diabetes", "250 patients with Known diabetes"),
        ("A10BA metformin and (ckd or diabetes)", "A10BA metformin and (Renal or Known diabetes)"),
        ("sbp_max", "sbp_max"),
        ("cluster 1 and cluster 12", "cluster 1 (Frail) and cluster 12"),
    ],
)
def test_only_whole_names_get_labels(text, labelled):
    columns = {"diabetes": "Known diabetes", "sbp": {"label": "Pressure", "unit": "mmHg"}}
    columns |= {"sex": {"values": {1: "Male"}}, "ckd": "Renal"}
    columns = {name: ColumnLabel.model_validate(entry) for name, entry in columns.items()}
    assert Glossary(columns, {"1": "Frail"}).phrase(text) == (labelled or text)


@pytest.mark.parametrize("method", METHODS)
def test_every_figure_is_drawn_with_labels_and_names(method):
    columns = ["x0", "x1", "x2", "marker", "weight", "sign", "disease", "subtype", "died", "ward"]
    labels = {name: f"Label{number}" for number, name in enumerate(columns)}
    labels |= {name: {"values": {"well": "LabelW"}} for name in ("status", "kind")}
    labels |= {"sex": {"values": {"F": "LabelF"}}} | (
        {"death": "LabelD"} if "risk" in method else {}
    )
    names = {"names": {1: "Frail"}} if "clusters" in method else {}
    result = fit(
        method, cohort_entry() | {"labels": labels}, progress=False, **QUICK[method] | names
    )
    texts = {t.get_text() for figure in result.figures.values() for t in figure.findobj(Text)}
    assert not any("Label" in name for name in result.figures)
    assert any("Label" in text for text in texts)
    assert texts & {*columns, "well", "Cluster 1"} == set()
    assert any("Frail" in text for text in texts) == bool(names)
