"""The config's labels and cluster names reach every page."""

import re

import pytest

from cohortatlas.app.forms import Form

GLUCOSE = "Glucose &lt;b&gt; (mmol/L)"


@pytest.mark.parametrize(
    ("name", "title", "form", "words"),
    [
        ("visits", "map", "do=find&on=p1", [" 1: Frail", "<th>Diabetes mellitus"]),
        ("visits", "map", "colour=sex", ["Female"]),
        ("visits", "map", "", [f'value="sugar">{GLUCOSE}']),
        ("mortality", "calculator", "age=60", [GLUCOSE, 'value="F">Female', "Diabetes mellitus"]),
        (
            "mortality",
            "calculator",
            "age=60&measure1=8",
            ["who also have Diabetes mellitus", f"with {GLUCOSE} below 6", 'value="1">Ever (1)'],
        ),
        ("visits", "map", "do=combine&condition=sex=='Female'", ["as the files have them"]),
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


def test_a_group_is_compared_with_one_that_is_labelled(site):
    pages = (
        site.pages.page("mortality", "dashboard", Form(f"do=choose&on=g0-{n}")) for n in range(8)
    )
    compared = " ".join(re.findall("For comparison, (.*?):", "".join(pages)))
    assert "Diabetes mellitus without" in compared
    assert "diabetes" not in compared
