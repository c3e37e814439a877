"""What a reader can find in the report. This goes by what tables mean, not by what they declare,
so that a forgotten declaration fails too."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from awkward import QUICK, SECRETS, SMALL, cohort_entry
from lettering import drawn_texts, faults

from cohortatlas.api import fit
from cohortatlas.describe.findings import printed
from cohortatlas.disclosure.findings import disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.methods import METHODS
from cohortatlas.pipeline.figures import report_figures
from cohortatlas.plots.style import house_style
from cohortatlas.report.files import summary_of

COUNTS = (
    r"^(n|known|count|events|patients(: .*)?|correct|cluster_size|people|rows|missing|at_risk)$"
)
# A count, its denominator, and its rate.
FRACTIONS = [
    ("events", "n", "rate"),
    ("patients", "n", "rate"),
    ("count", "known", "mean"),
    ("count", "n", "rate"),
    ("correct", "n", "rate"),
    ("correct", "n", "natural_accuracy"),
]
STRICT = Policy(threshold=30, round_to=10)
OUTCOMES = {
    "outcomes": {"death": {"event": "died", "time": "weight"}, "ward": "ward", "age": "age"},
    "adjust": ["sex"],
}
every_method = pytest.mark.parametrize("method", METHODS)


@cache
def result_of(method):
    described = OUTCOMES if method in ("guided_tree", "code_clusters") else {}
    # In the other cohort, few have died.
    other = cohort_entry(lambda rows: rows.assign(died=rows["died"] * (rows.index < 460)))
    settings = QUICK[method] | described | {"validate_on": {"other": other}}
    return fit(method, cohort_entry(), progress=False, **settings)


@cache
def published(method, policy):
    """The disclosed findings, their figures, and every word in either."""
    found = disclose(result_of(method)._fit.products["findings"], policy)
    with house_style():
        figures = {figure.name: figure for figure in report_figures(method, found)}
        texts = {name: drawn_texts(figure.canvas) for name, figure in figures.items()}
    words = [str(summary_of(found, {})), found.methods, *figures]
    words += [figure.caption for figure in figures.values()]
    words += [text.get_text() for own in texts.values() for text in own]
    words += [f"{t.name} {t.caption} {printed(t.rows).to_csv()}" for t in found.tables]
    return found, [(figures[name], own) for name, own in texts.items()], "\n".join(words)


def secrets_in(text, more=""):
    return set(re.findall(rf"(?<![\d.])(?:{SECRETS}|\ue000{more}).{{0,12}}", text, re.IGNORECASE))


def numbers(column):
    return pd.to_numeric(column, errors="coerce").astype(float)


@every_method
def test_no_name_id_date_extreme_or_one_persons_label_appears(method):
    assert secrets_in(published(method, Policy())[2]) == set()


@every_method
def test_a_higher_threshold_hides_the_labels_of_more_people(method):
    assert secrets_in(published(method, STRICT)[2], f"|{SMALL}") == set()


@pytest.mark.parametrize("method", ["stable_clusters", "comorbidity_risk", "latent_map"])
def test_the_researcher_sees_what_the_report_hides(method):
    tables = result_of(method).tables.values()
    assert any("Zq" in rows.to_csv() for rows in tables)
    assert not any("withheld" in rows for rows in tables)
    assert SMALL in published(method, Policy())[2]


@every_method
@pytest.mark.parametrize("policy", [Policy(), STRICT], ids=["default", "strict"])
def test_every_count_is_rounded_and_rates_follow_from_them(method, policy):
    found, checked = published(method, policy)[0], 0
    sentences = " ".join([found.answer, found.methods, *found.trust])
    for count in re.findall(r"about ([\d,]+)", sentences):
        assert int(count.replace(",", "")) % policy.round_to == 0
    for table in found.tables:
        rows = printed(table.rows)
        for name, column in rows.filter(regex=COUNTS).items():
            counts = numbers(column).dropna()
            assert (counts % policy.round_to == 0).all(), (table.name, name)
            assert (counts >= policy.rounded(policy.threshold)).all(), (table.name, name)
            checked += len(counts)
        for names in (names for names in FRACTIONS if set(names) <= set(rows)):
            count, total, rate = (numbers(rows[name]) for name in names)
            is_shown = count.notna() & rate.notna()
            assert np.allclose(rate[is_shown], (count / total)[is_shown], atol=5e-4), table.name
    assert checked > 20


@every_method
def test_figures_stay_legible_with_awkward_names_and_much_withheld(method):
    for figure, texts in published(method, Policy())[1]:
        assert list(faults(figure.canvas, texts)) == [], figure.name


def test_no_file_or_its_name_holds_a_secret_when_a_ward_makes_subsets(tmp_path):
    settings = QUICK["guided_tree"] | {"group": "kind", "max_leaves": 2}
    settings["subsets"] = {"columns": "ward", "min_share": 0.01}
    options = {"disclosure": {"threshold": 500}, "figures": {"dpi": 50}, "progress": False}

    def fewer_wards(patients):
        return patients.replace({"ward": {"=1+1": "../a", "<script>$x$": f"{SMALL} ward"}})

    result = fit("guided_tree", cohort_entry(fewer_wards), name="t", **options, **settings)
    report = result.save(tmp_path).parent
    assert list(result.subsets) == ["a", "uncommon_ward"]
    assert {path.name for path in report.iterdir()} == {"index.html", "_data", "t", "t.a"}
    texts = [path for path in report.rglob("*") if path.suffix in (".csv", ".json", ".html")]
    assert secrets_in("\n".join(p.read_text("utf-8") for p in texts), f"|{SMALL}") == set()
    assert "Zq test" in (tmp_path / "private/_data/index.html").read_text("utf-8")


@pytest.mark.parametrize("where", ["age < 100", "sex != 'M' or x0 < 14"], ids=["one", "several"])
def test_two_analyses_that_differ_by_a_few_people_cannot_be_subtracted(where):
    """Exact tables would differ by those people's rows. Rounded ones differ by 0 or 5, mostly 0."""

    def table_one(**selection):
        entry, settings = cohort_entry(), QUICK["comorbidity_risk"] | selection
        result = fit("comorbidity_risk", entry, progress=False, **settings)
        public = disclose(result._fit.products["findings"], Policy()).frames()["characteristics"]
        return [t.set_index("feature")["count"] for t in (result.tables["characteristics"], public)]

    exact, public = (
        (a - b).dropna() for a, b in zip(table_one(), table_one(where=where), strict=True)
    )
    assert exact.between(1, 10).any()
    assert (public % 5 == 0).all()
    assert (public == exact[public.index])[exact[public.index] > 0].mean() < 0.5
