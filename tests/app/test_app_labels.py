"""The config's labels and cluster names reach every page."""

import pytest

from cohortatlas.app.forms import Form

pytestmark = pytest.mark.xdist_group("app")
GLUCOSE = "Glucose &lt;b&gt; (mmol/L)"


@pytest.mark.parametrize(
    ("name", "title", "form", "words"),
    [
        ("visits", "map", "do=find&on=p1", [" 1: Frail", "<th>Diabetes mellitus"]),
        ("visits", "map", "colour=sex", ["Female"]),
        ("visits", "map", "", [f'value="sugar">{GLUCOSE}']),
        ("mortality", "calculator", "age=60", [GLUCOSE, 'value="F">Female', "Diabetes mellitus"]),
        ("mortality", "dashboard", "", ["<td>Female", 'value="diabetes">Diabetes mellitus']),
        ("status", "tree", "", [f"{GLUCOSE} ≥"]),
        (
            "status",
            "tree",
            "do=suggest&question=gluc",
            [f'data-on="sugar" data-clears="question">{GLUCOSE}'],
        ),
    ],
)
def test_a_page_shows_labels_and_its_form_keeps_the_names(site, name, title, form, words):
    page = site.pages.page(name, title, Form(form))
    assert [word for word in words if word not in page] == []
