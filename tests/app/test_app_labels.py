"""The config's labels and cluster names reach every page."""

import shutil
from dataclasses import replace

import pytest
from app import building

from cohortatlas.app.forms import Form
from cohortatlas.app.server import Site
from cohortatlas.cohort.study import Study
from cohortatlas.describe.glossary import Glossary
from cohortatlas.settings.labels import ColumnLabel
from cohortatlas.storage import load

pytestmark = pytest.mark.xdist_group("app")
COLUMNS = {
    "sugar": ColumnLabel(label="Glucose <b>", unit="mmol/L"),
    "sex": ColumnLabel(label="Sex", values={"F": "Female", "M": "Male"}),
    "diabetes": ColumnLabel(label="Diabetes mellitus"),
}
GLUCOSE = "Glucose &lt;b&gt; (mmol/L)"


@pytest.fixture(scope="module")
def labelled(site, tmp_path_factory):
    results = shutil.copytree(site.folder / "results", tmp_path_factory.mktemp("labels") / "copy")
    study = load(Study, results / "private/visits/work/study")
    building.keep(results, "strata", study, replace(site.model("visits"), verdict="none"))
    for model in results.glob("private/*/model"):
        (model / "development").mkdir(exist_ok=True)
        glossary = Glossary(COLUMNS, {"1": "Frail"}, sex="sex")
        (model / "development/labels.json").write_text(glossary.to_json())
    return Site(results, "token")


@pytest.mark.parametrize(
    ("name", "title", "form", "words"),
    [
        ("visits", "map", "do=find&id=p1", ["Cluster 1 (Frail)", f"<th>{GLUCOSE}"]),
        ("visits", "map", "colour=sex", ["Female", f'value="sugar">{GLUCOSE}']),
        ("strata", "map", "colour=Stratum", ["Stratum 1 (Frail)", "No reproducible clusters"]),
        ("codes", "map", "", ["Cluster 1 (Frail) <", "Cluster 2: "]),
        ("fever", "map", "", [f"<span>{GLUCOSE}"]),
        ("mortality", "calculator", "age=60", [GLUCOSE, 'value="F">Female', "Diabetes mellitus"]),
        ("mortality", "dashboard", "", ["<td>Female", 'value="diabetes">Diabetes mellitus']),
        ("status", "tree", "", [f"{GLUCOSE} ≥"]),
    ],
)
def test_a_page_shows_labels_and_its_form_keeps_the_names(labelled, name, title, form, words):
    page = labelled.page(name, title, Form(form))
    assert [word for word in words if word not in page] == []
