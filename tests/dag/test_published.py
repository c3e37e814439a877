"""What a finished run hands over."""

import re

import pandas as pd
import pytest
from support import ROOT, tiny_config

from cohortatlas.methods import METHODS

pytestmark = pytest.mark.xdist_group("dag")
ANALYSES = tiny_config()["analyses"]
SUFFIXES = {"figures": [".png", ".pdf"], "tables": [".csv"]}


@pytest.mark.parametrize("method", METHODS)
def test_every_file_in_the_map_of_figures_is_written(finished, method):
    page = (ROOT / "docs/figures.md").read_text(encoding="utf-8")
    section = page.split(f"## {method}\n")[1].split("## ")[0]
    listed = re.findall(r"`(report|private)/(figures|tables)/([\w*]+)`", section)
    names = [name for name, analysis in ANALYSES.items() if analysis["method"] == method]
    absent = [
        f"{audience}/{kind}/{stem}{suffix}"
        for audience, kind, stem in listed
        for suffix in SUFFIXES[kind]
        if not any(
            any(finished.folder.glob(f"results/{audience}/{name}/{kind}/{stem}{suffix}"))
            for name in names
        )
    ]
    assert listed
    assert absent == []


def test_no_id_reaches_the_report_or_the_logs(finished):
    for folder in ("report", "logs"):
        for path in (finished.folder / "results" / folder).rglob("*"):
            if path.suffix in (".csv", ".json", ".html", ".log"):
                assert not re.search(r"SIM-\d", path.read_text(encoding="utf-8")), path


def test_every_published_table_is_marked_as_simulated(finished):
    for path in finished.folder.glob("results/report/*/tables/*.csv"):
        assert (pd.read_csv(path)["data"] == "simulated").all(), path
