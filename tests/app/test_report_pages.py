"""The static report and the private page, opened from disk in Chromium."""

import csv
import re

import pytest
from app.visiting import AWKWARD

pytestmark = pytest.mark.xdist_group("app")


@pytest.mark.parametrize("part", ["report", "private"])
def test_a_page_shows_its_figures_from_disk_and_keeps_names_as_text(visit, site, part):
    visit.open(site.folder / "results" / part / "index.html")
    widths = visit.page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert widths
    assert all(widths)
    assert all(url.startswith("file:") for url in visit.requests)
    assert set(AWKWARD) <= set(visit.texts("td"))
    links = visit.page.evaluate("[...document.links].map((link) => decodeURI(link.pathname))")
    assert all((site.folder / link).is_file() for link in links)


def test_the_reports_tables_sort_both_ways_with_withheld_cells_last(visit, site):
    visit.open(site.folder / "results/report/index.html")
    seen = []
    for heading in visit.page.locator("th:has(:text-is('patients'))").all():
        column = heading.evaluate("(heading) => heading.cellIndex + 1")
        for descending in (False, True):
            heading.locator("button").click()
            cells = heading.locator(f"xpath=ancestor::table//td[{column}]").all_text_contents()
            numbers = [int(cell.replace(",", "")) for cell in cells if cell != "–"]
            assert numbers == sorted(numbers, reverse=descending)
            assert "–" not in cells[: len(numbers)]
            seen += cells
    assert "–" in seen
    assert len(set(seen)) > 3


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


def test_the_report_shows_no_id_and_none_of_the_private_pages_small_counts(visit, site):
    def small_counts(part):
        visit.open(site.folder / "results" / part / "index.html")
        cells = visit.page.evaluate(
            """[...document.querySelectorAll("td")].filter((cell) =>
                cell.closest("table").rows[0].cells[cell.cellIndex].textContent.trim() === "patients"
            ).map((cell) => cell.textContent)"""
        )
        return set(cells) & set(map(str, range(1, 11)))

    assert small_counts("private")
    assert not small_counts("report")
    assert set(re.findall(r"\w+", visit.text("body"))).isdisjoint(site.patients.index)
