"""Every figure of every method is legible, with the run's own names and with long, awkward ones."""

import dataclasses
import re
from itertools import cycle

import pandas as pd
import pytest
from app.visiting import AWKWARD
from lettering import drawn_texts, faults
from support import tiny_config

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.disclosure.findings import complete
from cohortatlas.models import load_model, read_patients
from cohortatlas.pipeline.figures import private_figures, report_figures
from cohortatlas.pipeline.tables import read_copies
from cohortatlas.plots.style import use_style
from cohortatlas.report.page import Picture, Section, Site, write_pages
from cohortatlas.storage import load

pytestmark = pytest.mark.xdist_group("dag")
ANALYSES = tiny_config()["analyses"]
# The run's groups, categories, columns and codes' titles, in the order of AWKWARD. A disease's name
# may hold no +.
NAMES = (
    *("copd", "healthy", "diabetes", "heart_failure", "kidney_disease", "smoker", "sbp", "both"),
    *("shock", "temp", "plt", "hct", "severe", "mild", "alt", "hypertension"),
    *("disposition", "Admit", "cardiac", "returning", "first_visit", "earlier_visits"),
    *("Diabetes", "Hypertension", "Lipid", "Metformin", "Statin"),
)
LONG = "AS RECORDED ON THE WARD AT THE INDEX ADMISSION, without mention of complication"
NEW_NAMES = {name: f"{awkward} {name} {LONG}" for name, awkward in zip(NAMES, cycle(AWKWARD))}
NEW_NAMES["death"] = "death_from_any_cause_within_five_years_of_the_index_admission"
A_NAME = re.compile(rf"(?<![A-Za-z])({'|'.join(NEW_NAMES)})(?!\w)")


def renamed(value):
    match value:
        case str():
            return A_NAME.sub(lambda name: NEW_NAMES[name[0]], value)
        case pd.DataFrame():
            texts = value.select_dtypes(exclude=["number", "bool"])
            texts = {name: value[name].map(renamed, na_action="ignore") for name in texts}
            return value.assign(**texts).rename(columns=renamed)
        case dict():
            return dict(renamed(list(value.items())))
        case list() | tuple():
            return type(value)(map(renamed, value))
        case _ if dataclasses.is_dataclass(value):
            fields = [field.name for field in dataclasses.fields(value)]
            return type(value)(**{name: renamed(getattr(value, name)) for name in fields})
    return value


def drawn(finished, name, change):
    """An analysis's public and private figures."""
    use_style()
    folder, method = finished.folder / "results/private" / name, ANALYSES[name]["method"]
    disclosed = change(read_copies(folder / "work/tables").report)
    whole = change(complete(load(Findings, folder / "work/findings")))
    study, model = load(Study, folder / "work/study"), change(load_model(folder / "model"))
    patients = change(read_patients(folder / "patients.parquet", study))
    return [*report_figures(method, disclosed), *private_figures(whole, study, model, patients)]


@pytest.mark.parametrize("change", [lambda value: value, renamed], ids=["plain", "awkward"])
@pytest.mark.parametrize("name", ANALYSES)
def test_no_text_leaves_the_canvas_or_meets_another(finished, name, change):
    found, lettering = [], ""
    for figure in drawn(finished, name, change):
        texts = drawn_texts(figure.canvas)
        found += [f"{figure.name}: {fault}" for fault in faults(figure.canvas, texts)]
        lettering += " ".join(text.get_text() for text in texts)
        assert re.fullmatch(r"[\w-]+", figure.name)
        assert not any(text.get_parse_math() for text in texts)
        assert all(ax.has_data() or ax.texts for ax in figure.canvas.axes), figure.name
    assert found == []
    assert (sum(awkward in lettering for awkward in AWKWARD) >= 3) == (change is renamed)


def test_awkward_names_stay_text_on_the_page(tab, finished, tmp_path):
    results = finished.folder / "results"
    image = next(results.glob("report/*/figures/*.png")).with_suffix("")
    pictures = [Picture(str(image), f'">{NEW_NAMES["copd"]}', "", "")]
    sections = []
    for name in ANALYSES:
        copies = read_copies(results / "private" / name / "work/tables")
        sections.append(Section(name, copies.about, renamed(copies.report), pictures))
    write_pages(Site(False, sections, [], {}, [], "", [1], {}), tmp_path)
    tab.open(tmp_path / "index.html")
    for name in ANALYSES:
        assert sum(awkward in tab.text(f"#{name} td") for awkward in AWKWARD) >= 3
