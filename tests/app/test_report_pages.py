"""The static report and the private page, opened from disk in Chromium."""

import csv
import re

import pytest

from app.visiting import AWKWARD, on_desktop


@pytest.mark.parametrize("part", ["report", "private"])
@on_desktop
def test_a_page_keeps_names_from_the_files_as_text(visit, site, part):
    visit.open(site.folder / "results" / part / "index.html")
    assert set(AWKWARD) <= set(visit.texts("td"))


def test_names_stay_text_in_csv_files_and_out_of_file_names(site):
    report = site.folder / "results/report"
    rows = [
        row for path in report.rglob("*.csv") for row in csv.reader(path.read_text().splitlines())
    ]
    cells = {cell for row in rows for cell in row}
    assert {"<script>", "'=1+1", "$x$", "../a"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    for path in (site.folder / "results").rglob("*"):
        assert re.fullmatch(r"[\w.-]+", path.name)
        assert path.stem != "a"


@on_desktop
def test_the_report_shows_no_id_and_none_of_the_private_pages_small_counts(visit, site):
    def small_counts(part):
        visit.open(site.folder / "results" / part / "index.html")
        cells = visit.page.evaluate(
            """[...document.querySelectorAll("td")].filter((cell) =>
                cell.closest("table").rows[0].cells[cell.cellIndex].textContent.trim() === "patients"
            ).map((cell) => cell.textContent)"""
        )
        return set(cells) & set(map(str, range(1, 10)))

    assert small_counts("private")
    assert not small_counts("report")
    assert set(re.findall(r"\w+", visit.text("body"))).isdisjoint(site.patients.index)
