"""No run loses a result or a user's file, and no stale answer passes for a current one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, clinic_config, cohortatlas

pytestmark = pytest.mark.xdist_group("mishaps")
OWN_FILES = [
    "report/status/figures/mine.png",
    "report/status/tables/mine.csv",
    "private/status/notes",
]
TOO_FEW = {"where": "sugar > 100"}


def run(folder, config, file="config.yaml", check=True):
    (folder / file).write_text(yaml.safe_dump(config, sort_keys=False))
    arguments = ["--configfile", file] * (file != "config.yaml")
    return cohortatlas(folder, "run", "--cores", "2", *arguments, check=check)


def contents(folder, pattern="*"):
    """The published files' bytes, by their path."""
    paths = (
        path for audience in ("report", "private") for path in (folder / audience).rglob(pattern)
    )
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if path.is_file()
        and not {"work", "_cohorts", "_earlier", "_cache"} & set(path.relative_to(folder).parts)
    }


@pytest.fixture
def clinic(clinic):
    """With files of the user's own among the results."""
    for name in OWN_FILES:
        (clinic[0] / "results" / name).write_text("mine")
    return clinic


def own_files_are_there(folder):
    return all((folder / "results" / name).read_text() == "mine" for name in OWN_FILES)


def test_without_configfile_the_folders_config_runs_and_the_demo_never_does(clinic):
    folder, _ = clinic
    before = contents(folder / "results")
    assert cohortatlas(folder, "run").stdout.startswith("Everything is up to date")
    (folder / "config.yaml").rename(folder / "study.yaml")
    refused = cohortatlas(folder, "run", check=False)
    assert refused.returncode == 1
    assert "holds your own results" in refused.stdout
    target = "results/private/_cohorts/febrile/simulated"
    cohortatlas(folder, "run", target, "--configfile", ROOT / "config/config.yaml")
    assert (folder / "results/demo" / target).is_dir()
    assert contents(folder / "results") == before


@pytest.mark.parametrize(("file", "name"), [("other.yaml", "status"), ("config.yaml", "other")])
def test_a_second_config_that_fails_leaves_the_first_ones_results(clinic, file, name):
    folder, _ = clinic
    before = contents(folder / "results")
    failed = run(folder, clinic_config(folder, **{name: TOO_FEW}), file, check=False)
    assert failed.returncode == 1
    assert "earlier results are untouched" in failed.stdout
    assert contents(folder / "results") == before


def test_a_failed_rerun_withdraws_the_old_answer_and_keeps_it_whole(clinic):
    folder, _ = clinic
    before = contents(folder / "results")
    assert run(folder, clinic_config(folder, status=TOO_FEW), check=False).returncode == 1
    left = {name for name in contents(folder / "results") if "/status/" in name}
    assert left == set(OWN_FILES)
    (earlier,) = (folder / "results/private/_earlier").iterdir()
    kept = contents(earlier)
    assert all(kept[name] == before[name] for name in before.keys() - left if "/status/" in name)
    assert "needs at least 20 patients" in (folder / "results/report/index.html").read_text()


def test_when_an_analysis_fails_the_others_finish_and_the_report_says_why(clinic):
    folder, _ = clinic
    cells = (folder / "my patients.csv").read_text().splitlines()
    cells[7] = cells[7].replace(cells[7].split(",")[2], "Jane Doe", 1)
    (folder / "damaged.csv").write_text("\n".join(cells))
    config = clinic_config(folder, few=TOO_FEW, damaged={"cohort": "b"}, status={"max_leaves": 3})
    config["cohorts"]["b"] = {"patients": {"path": "damaged.csv", "id": "id"}}
    before = (folder / "results/private/status/model/contents.json").read_bytes()
    failed = run(folder, config, check=False)
    assert failed.returncode == 1
    assert "Not finished: few, damaged." in failed.stdout
    report, private = (
        (folder / "results" / audience / "index.html").read_text()
        for audience in ("report", "private")
    )
    assert 'id="status"' in report and "Out of date" not in report
    assert "few failed" in report and "needs at least 20 patients" in report
    assert "damaged failed" in report and "sugar" in report.split("damaged failed")[1][:400]
    assert "Jane Doe" in private and "Jane Doe" not in report
    assert own_files_are_there(folder)
    (earlier,) = folder.glob("results/private/_earlier/*/private/status/model/contents.json")
    assert earlier.read_bytes() == before

    run(folder, clinic_config(folder, status={"max_leaves": 3}))
    assert "failed" not in (folder / "results/report/index.html").read_text()


def test_the_trees_own_decisions_file_can_be_edited_in_place_and_named(clinic):
    folder, _ = clinic
    path = folder / "results/private/status/decisions.yaml"
    path.write_text(edited := "format_version: 1\ndecisions:\n  - {at: [], split: site = north}\n")
    config = clinic_config(folder, status={"decisions": str(path.relative_to(folder))})
    run(folder, config)
    assert path.read_text() == edited
    assert "site = north" in (folder / "results/private/status/summary.json").read_text()
    assert run(folder, config).stdout.startswith("Everything is up to date")


def test_work_is_not_trusted_without_snakemakes_records(clinic):
    folder, _ = clinic
    shutil.rmtree(folder / ".snakemake")
    run(folder, clinic_config(folder, status={"where": "site == 'north'"}))
    used = pd.read_parquet(folder / "results/private/status/patients.parquet")["split"] != "unused"
    assert list(used) == list(pd.read_csv(folder / "my patients.csv")["site"] == "north")


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["to its group", "to it alone"])
def test_ctrl_c_leaves_the_old_results_in_place_and_flagged(clinic, send):
    folder, _ = clinic
    (folder / "config.yaml").write_text(
        yaml.safe_dump(clinic_config(folder, status={"min_leaf": 30}))
    )
    command = [Path(sys.executable).with_name("cohortatlas"), "run"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=folder, **options) as running:
        assert "done" in running.stderr.readline()
        send(running.pid, signal.SIGINT)
        # Every process of the run holds this pipe, so it closes only once all have ended.
        _, console = running.communicate(timeout=300)
    assert running.returncode == 130
    assert "Failed" not in console and "Traceback" not in console
    assert (folder / "results/private/status/model/model.json").is_file()
    assert json.loads((folder / "results/report/status/summary.json").read_text())["outdated"]


def test_ctrl_c_before_any_job_ends_the_run_in_silence(tmp_path):
    os.mkfifo(config := tmp_path / "config.yaml")
    command = [Path(sys.executable).with_name("cohortatlas"), "run"]
    # The pipe opens once the run is waiting to read its config.
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as run, config.open("w"):
        run.send_signal(signal.SIGINT)
        _, console = run.communicate(timeout=300)
    assert (run.returncode, console) == (130, b"")


def test_a_deleted_report_comes_back_without_training(clinic):
    folder, config = clinic
    before = contents(folder / "results", "*.json")
    shutil.rmtree(folder / "results/report")
    assert "grow tree" not in run(folder, config).stdout
    assert contents(folder / "results", "*.json") == before


def test_git_adds_nothing_private(clinic):
    folder, _ = clinic
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    added = subprocess.check_output(["git", "add", "--dry-run", "."], cwd=folder, text=True)
    assert "results/report/index.html" in added
    assert not any(name in added for name in ("results/private", "results/logs", ".snakemake/"))
