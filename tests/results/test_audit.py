"""What a reader can find in the published files. It relies on what tables mean, and not on what
they declare, so that a forgotten declaration fails too."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from awkward import HEAVIEST, OLDEST, RARE_WARD, WHERE, N, cohort, findings_of
from cohortatlas.results.disclosure import complete, disclose
from cohortatlas.results.overlap import differs_by_few
from lettering import drawn_texts, faults
from matplotlib.text import Text
from scipy.optimize import linprog
from support import study_of

from cohortatlas.describe.findings import Findings
from cohortatlas.methods import METHODS, method_module
from cohortatlas.plots.style import use_style
from cohortatlas.report.files import write_summary, write_tables
from cohortatlas.report.page import Section, write_page
from cohortatlas.storage import load, save

pytestmark = pytest.mark.xdist_group("stable_clusters")
COUNTS = r"^(n|known|count|events|patients.*|correct|cluster_size|people)$"
# A count, its denominator, and its rate.
FRACTIONS = [
    ("events", "n", "rate"),
    ("patients", "n", "rate"),
    ("count", "known", "mean"),
    ("count", "n", "rate"),
    ("correct", "n", "natural_accuracy"),
    ("known", "n", None),
    ("n", "cluster_size", None),
]
# For each table, the columns that name a row, then counts with the keys that they add up within.
SUMS = {
    "clusters": (["cluster"], {"n": [[]]}),
    "exclusions": (["reason"], {"n": [[]]}),
    "characteristics": (["variable", "feature"], {"count": [["variable"]]}),
    "cluster_characteristics": (
        ["group", "variable", "feature"],
        {"known": [["feature"]], "count": [["feature"], ["group", "variable"]]},
    ),
    "category_characteristics": (
        ["group", "variable", "feature"],
        {"known": [["feature"]], "count": [["feature"], ["group", "variable"]]},
    ),
    "outcomes": (
        ["variable", "outcome", "cluster"],
        {"events": [["outcome"], ["variable", "cluster"]]},
    ),
    "cluster_profiles": (["cluster", "code"], {"count": [["code"]]}),
    "group_profiles": (["group", "code"], {"count": [["code"]]}),
    "clusters_by_group": (["cluster", "group"], {"n": [["cluster"], ["group"]]}),
    "confusion": (["true", "predicted"], {"patients": [["true"], ["predicted"]]}),
    "presence": (["feature", "class"], {"n": [["feature"]], "patients": [["feature"]]}),
}


def small(counts):
    return (counts >= 1) & (counts <= 10)


def csv_files(folder):
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


@pytest.fixture(scope="module", params=[(m, c) for m in METHODS for c in ("whole", "five fewer")])
def report(request, tmp_path_factory):
    """The study as if it were the whole cohort, and as it is: five rows short of it."""
    method, case = request.param
    save(findings_of(method), saved := tmp_path_factory.mktemp("findings"))
    found, folder = load(Findings, saved), tmp_path_factory.mktemp("report")
    study = study_of(cohort(), where=WHERE).cohort
    everyone = study if case == "whole" else cohort()
    public = disclose(found, differs_by_few=differs_by_few(everyone.identity, [], study.ids))
    write_tables(public, folder, simulated=False)
    write_summary(public, {}, folder / "summary.json")
    section = Section("a", method, "c", False, public, [])
    write_page([section], folder / "index.html", seed=1, checksums={}, private=False)
    write_tables(complete(found), private := tmp_path_factory.mktemp("private"), simulated=False)
    use_style()
    figures = list(method_module(method, "figures").draw(public))
    labels = [text.get_text() for figure in figures for text in figure.canvas.findobj(Text)]
    return SimpleNamespace(
        figures=figures,
        is_whole=case == "whole",
        text="\n".join([*labels, *(path.read_text("utf-8") for path in folder.iterdir())]),
        sentences=" ".join([public.answer, *public.trust]),
        tables=csv_files(folder),
        truth=csv_files(private),
    )


def test_no_id_date_extreme_value_or_rare_category_appears(report):
    extremes = "|".join(rf"(?<![\d.]){re.escape(str(value))}" for value in (OLDEST, HEAVIEST))
    assert not re.findall(rf"MRN-|1987-|{RARE_WARD}|{extremes}|\ue000", report.text)


def test_users_text_stays_text(report):
    assert "<script>$x$" not in report.text.split("<main>")[1].split("</main>")[0]
    for rows in report.tables.values():
        assert not any(str(cell).startswith("=") for cell in [*rows, *rows.to_numpy().flat])


def test_the_private_tables_withhold_nothing(report):
    assert any(small(rows.filter(regex=COUNTS)).any(axis=None) for rows in report.truth.values())
    for name, rows in report.truth.items():
        assert "withheld" not in rows
        assert (
            rows.filter(regex=COUNTS).drop(columns="count", errors="ignore").notna().all(axis=None)
        ), name


def test_no_count_or_remainder_is_small(report):
    assert not re.findall(r"(?<![\d.,])(?:[1-9]|10) (?:test )?(?:patients|rows)", report.sentences)
    assert not re.findall(r"[a-z\d] \((?:[1-9]|10)\)", report.sentences)
    for name, rows in report.tables.items():
        assert not small(rows.filter(regex=COUNTS)).any(axis=None), name
        for count, total, _ in FRACTIONS:
            if {count, total} <= set(rows):
                assert not small(rows[total] - rows[count]).any(), name


def test_a_rate_tells_no_more_than_its_count(report):
    for name, rows in report.tables.items():
        for count, total, rate in FRACTIONS:
            if {count, total, rate} <= set(rows) and rate != "natural_accuracy":
                shown = rows.dropna(subset=rate)
                if "median" in rows:
                    shown = shown[shown["median"].isna()]
                expected = (shown[count] / shown[total]).to_numpy()
                assert shown[rate].to_numpy() == pytest.approx(expected, abs=1e-8), name


def test_the_cohorts_size_gives_away_nobody_who_was_left_out(report):
    """The data page has N. Two minors, or three of a rare class, are left out by some methods."""
    sizes = {N - 5 - few for few in (2, 3)} | (set() if report.is_whole else {N - 5})
    assert not sizes & {int(n.replace(",", "")) for n in re.findall(r"\d,\d{3}", report.sentences)}
    for name, rows in report.tables.items():
        counts = rows.filter(regex=COUNTS)
        assert not sizes & {*counts.to_numpy().flat, *counts.sum()}, name
        assert report.is_whole or not (counts % 10).any(axis=None), name


def test_no_small_count_follows_from_totals(report):
    attacked = 0
    for name in SUMS.keys() & report.tables.keys():
        keys, sums = SUMS[name]
        rows = report.truth[name].merge(report.tables[name], "left", keys, suffixes=("", "_shown"))
        for column, families in sums.items():
            cells = rows.dropna(subset=column).reset_index(drop=True)
            true, shown = cells[column].to_numpy(), cells[f"{column}_shown"].to_numpy()
            assert not (abs(shown - true) > 10).any(), name
            totals = list(known_totals(report, name, cells, column, families))
            slack = (
                0 if np.array_equal(shown, np.where(np.isnan(shown), np.nan, true), True) else 10
            )
            bounds = [(0, N) if np.isnan(n) else (max(n - slack, 0), n + slack) for n in shown]
            for cell in np.eye(len(true))[small(true)]:
                least, most = solve(cell, np.reshape(totals, (-1, len(true))), true, bounds)
                assert most - least >= 1, (name, column)
                attacked += 1
    assert attacked


def known_totals(report, name, cells, column, families):
    """The reader is granted every total that is not small, unless Table 1 withholds it."""
    for keys in families:
        for key, members in cells.groupby(keys or (lambda _: 0)).indices.items():
            if name.endswith("_characteristics") and keys == ["feature"]:
                everyone = report.tables["characteristics"].dropna(subset=column)
                if key not in set(everyone["feature"]):
                    continue
            if len(members) > 1 and cells[column][members].sum() > 10:
                yield np.isin(cells.index, members)


def solve(cell, totals, true, bounds):
    """The least and the most that the cell can be."""
    equations = {"A_eq": 1.0 * totals, "b_eq": totals @ true, "bounds": bounds}
    return (sign * linprog(sign * cell, **equations).fun for sign in (1, -1))


def test_figures_stay_legible_with_awkward_names_and_much_withheld(report):
    for figure in report.figures:
        assert list(faults(figure.canvas, drawn_texts(figure.canvas))) == [], figure.name
