"""What a finished run hands over."""

import re

import pandas as pd
import pytest
from support import ROOT, clinic_config, snakemake, tiny_config

from cohortatlas.config.parse import parse_config
from cohortatlas.dag.plan import Plan
from cohortatlas.describe.findings import Findings
from cohortatlas.methods import METHODS
from cohortatlas.storage import load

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


@pytest.mark.parametrize("name", ANALYSES)
def test_no_published_count_is_from_one_to_ten(finished, name):
    findings = load(Findings, finished.folder / "results/private" / name / "work/findings")
    for table in findings.tables:
        rows = pd.read_csv(
            finished.folder / "results/report" / name / "tables" / f"{table.name}.csv"
        )
        declared = [count.column for count in table.counts]
        for column in rows.filter([*declared, "n", "events", "count", "patients"]):
            assert not rows[column].between(1, 10).any(), (table.name, column)
        for count in (count for count in table.counts if count.of):
            assert not (rows[count.of] - rows[count.column]).between(1, 10).any(), table.name


def test_no_id_reaches_the_report_or_the_logs(finished):
    for folder in ("report", "logs"):
        for path in (finished.folder / "results" / folder).rglob("*"):
            if path.suffix in (".csv", ".json", ".html", ".log"):
                assert not re.search(r"SIM-\d", path.read_text(encoding="utf-8")), path


def test_every_published_table_is_marked_as_simulated(finished):
    for path in finished.folder.glob("results/report/*/tables/*.csv"):
        assert (pd.read_csv(path)["data"] == "simulated").all(), path


def test_subsets_with_awkward_names_leave_no_few_over(tmp_path):
    config = clinic_config(tmp_path, sites={"subsets": {"columns": "site"}, "resamples": 2})
    patients = pd.read_csv(tmp_path / "my patients.csv")
    patients["id"] = "MRN-" + patients["id"]
    patients["site"] = ["=1+1"] * 333 + ["../<script>$x$"] * 263 + ["annexe"] * 4
    patients["status"] = patients["status"].replace("ill", "=2+2")
    patients.to_csv(tmp_path / "my patients.csv", index=False)
    console = snakemake(tmp_path, config).stdout

    report = tmp_path / "results/report"
    folders = {"_data", "sites", "sites.1_1", "sites.script_x"}
    assert {path.name for path in report.iterdir() if path.is_dir()} == folders
    rounded = {
        name: "Some counts here are rounded" in (report / name / "summary.json").read_text()
        for name in ("sites.1_1", "sites.script_x")
    }
    assert rounded == {"sites.1_1": False, "sites.script_x": True}
    assert "<script>$x$" not in (report / "index.html").read_text()
    assert "\ue000" not in (tmp_path / "results/private/index.html").read_text()
    for path in report.rglob("*.csv"):
        assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE), path
    logs = [path.read_text() for path in (tmp_path / "results/logs").rglob("*.log")]
    assert not re.search("MRN-|annexe", console + "".join(logs))


def test_an_analysis_gives_way_only_to_other_selections_above_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heavy, light = {"where": "weight > 60"}, {"where": "weight < 80"}
    plan = Plan(parse_config(clinic_config(tmp_path, a=heavy, b=light, c=heavy, d={})))
    assert [plan.selected_before(name) for name in "abcd"] == [[], ["a"], [], ["a", "b"]]
