"""The pages of a run of every method, opened from disk in Chromium."""

import re
from pathlib import Path

import pytest
from support import tiny_config

pytestmark = pytest.mark.xdist_group("dag")
PAGES = ["report", "private", "report/_data", "private/_data"]
WORDS = {"no": 0, "yes": 1, "∞": "inf", "all": "inf", "-∞": "-inf"}
A4_TEXT_WIDTH = 672
"""In CSS pixels, between the margins."""
SORTED_BOTH_WAYS = """[...document.querySelectorAll("th.number")].map((heading) => [0, 1].map(() => {
    heading.querySelector("button").click();
    const rows = [...heading.closest("table").tBodies[0].rows];
    return rows.map((row) => row.cells[heading.cellIndex].textContent.split(" ")[0]);
}))"""


def number_in(cell):
    return float(WORDS.get(cell, re.sub("[,≤≥<>%]", "", cell))) / (100 if cell.endswith("%") else 1)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_fits_the_screen_and_all_that_it_names_is_on_disk(tab, finished, page):
    tab.open(finished.folder / "results" / page / "index.html")
    if "_data" not in page:
        for name in tiny_config()["analyses"]:
            assert all(tab.count(f"#{name} {part}") for part in (".answer", "li", "img", "table"))
    assert tab.page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    links = tab.page.evaluate("[...document.links].map((link) => decodeURI(link.pathname))")
    assert [link for link in links if not Path(link).is_file()] == []
    assert "`" not in tab.text("main")

    tab.page.emulate_media(media="print")
    tab.page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_WIDTH


def test_every_column_of_numbers_sorts_both_ways_with_withheld_cells_last(tab, finished):
    tab.open(finished.folder / "results/report/index.html")
    columns = tab.page.evaluate(SORTED_BOTH_WAYS)
    for orders in columns:
        for cells, descending in zip(orders, (False, True), strict=True):
            shown = [cell for cell in cells if cell != "–"]
            values = [number_in(cell) for cell in shown]
            assert cells[: len(shown)] == shown
            assert values == sorted(values, reverse=descending)
    assert any("–" in up and len(set(up)) > 3 for up, _ in columns)
