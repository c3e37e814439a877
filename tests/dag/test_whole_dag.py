"""One run of every method, held to the public contract."""

import json
import re

import pandas as pd
import pytest
from support import assert_fit_gives_the_same, cohortatlas, planned, snakemake, tiny_config

from cohortatlas.api import load
from cohortatlas.methods import METHODS
from cohortatlas.neural.device import device_name

pytestmark = pytest.mark.xdist_group("dag")
ANALYSES = tiny_config()["analyses"]
every_analysis = pytest.mark.parametrize("name", ANALYSES)


def test_the_tiny_config_has_every_method():
    assert {analysis["method"] for analysis in ANALYSES.values()} == set(METHODS)


def test_the_console_shows_progress_and_then_the_report(finished):
    *progress, last = finished.console.splitlines()
    assert [line for line in progress if not re.match(r" *\d+:\d\d +\d+/\d+ done  \w", line)] == []
    assert last.endswith(f"The report is at {finished.folder / 'results/report/index.html'}")


@every_analysis
def test_an_analysis_has_its_summary_tables_and_figures(finished, name):
    folder = finished.folder / "results/report" / name
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["method"] == ANALYSES[name]["method"]
    assert summary["answer"]
    assert summary["simulated"]
    assert summary["device"] == device_name()
    assert list(folder.glob("tables/*.csv"))
    pictures = {path.stem for path in folder.glob("figures/*.png")}
    assert pictures
    assert pictures == {path.stem for path in folder.glob("figures/*.pdf")}


@pytest.mark.parametrize("audience", ["report", "private"])
def test_every_link_of_a_page_leads_to_a_file(finished, audience):
    folder = finished.folder / "results" / audience
    links = re.findall(r'(?:href|src)="(?!#|data:)([^"#]+)', (folder / "index.html").read_text())
    assert {link.partition("/")[0] for link in links} >= set(ANALYSES)
    assert [link for link in links if not (folder / link).is_file()] == []


@every_analysis
def test_apply_gives_training_patients_the_pipelines_answers(finished, name, monkeypatch):
    monkeypatch.chdir(finished.folder)
    model = load(f"results/private/{name}/model")
    spec = model.manifest.cohort
    answers = model.apply(
        spec.patients and spec.patients.path,
        [table.path for table in spec.events],
        [table.path for table in spec.measurements],
    )
    patients = pd.read_parquet(f"results/private/{name}/patients.parquet")
    assert set(patients["split"]) - {"unused"} == {"train", "validation", "test"}
    used = patients["split"] != "unused"
    pd.testing.assert_frame_equal(
        answers[used].drop(columns="split"), patients[used].drop(columns="split"), check_dtype=False
    )


@every_analysis
def test_fit_gives_the_dags_answers(finished, name, tmp_path):
    assert_fit_gives_the_same(finished.folder, name, tmp_path)


def test_private_files_are_their_owners_only_and_hold_no_pickle(finished):
    private = finished.folder / "results/private"
    assert [path for path in (private, *private.rglob("*")) if path.stat().st_mode & 0o077] == []
    kinds = {path.suffix for path in private.glob("*/model/**/*") if path.is_file()}
    assert kinds <= {".json", ".parquet", ".safetensors"}


def test_a_second_run_does_nothing_and_says_where_the_report_is(copy):
    console = cohortatlas(copy, "run", "--cores", "1", "--configfile", "config.yaml").stdout
    assert (
        console == f"Everything is up to date. The report is at {copy}/results/report/index.html\n"
    )


def test_snakemakes_own_report_holds_every_analysis(copy):
    snakemake(copy, tiny_config(), "--report", copy / "snakemake.html")
    page = (copy / "snakemake.html").read_text()
    assert all(f'"{name}"' in page for name in ANALYSES)


def test_a_removed_analysis_leaves_no_result_and_can_return_untrained(copy):
    config = tiny_config()
    name, _ = config["analyses"].popitem()
    snakemake(copy, config)
    assert not (copy / "results/report" / name).exists()
    left = {path.name for path in (copy / "results/private" / name).iterdir()}
    assert not left & {"patients.parquet", "tables", "figures"}
    assert f'id="{name}"' not in (copy / "results/report/index.html").read_text()
    assert "model" in left
    assert list(copy.glob(f"results/private/_earlier/*/report/{name}/summary.json"))
    assert planned(copy, tiny_config()) == {("publishing_due", None)}
