"""The DAG through a real SLURM: the throwaway one that slurm-up.sh starts."""

import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, clinic_config, tiny_config

pytestmark = pytest.mark.xdist_group("dag")
FIELDS = ["JobID", "State", "Partition", "tres-per-job", "MinMemory", "Comment", "WorkDir"]
RULES = "\n".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
GPU_RULES = re.findall(r"^rule (\w+):\n(?: .*\n)*? .*\*\*ON_GPU", RULES, re.MULTILINE)
TIME_LIMIT = 900
COMPARED = ("patients.parquet", "tables")


@pytest.fixture(scope="module", autouse=True)
def _throwaway_cluster():
    # These tests cancel a job, so they never touch a cluster that people use.
    settings = subprocess.getoutput("timeout 5 scontrol show config")
    if not re.search(r"^ClusterName += test$", settings, re.MULTILINE):
        pytest.skip("no test SLURM is running; as root on Debian: tests/dag/slurm-up.sh start")


def jobs_in(folder):
    columns = ",".join(f"{field}:|" for field in FIELDS)
    lines = subprocess.check_output(["squeue", "-h", "-t", "all", "-O", columns], text=True)
    jobs = [dict(zip(FIELDS, line.split("|"), strict=False)) for line in lines.splitlines()]
    return {job["JobID"]: job for job in jobs if job["WorkDir"] == str(folder)}


def run_on_slurm(folder, config, *arguments, cancel_a_gpu_job=False):
    """The exit status, the console, and every job that was submitted."""
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    command = [Path(sys.executable).with_name("cohortatlas"), "run", *arguments]
    command += ["--workflow-profile", "workflow/profiles/slurm", "--configfile", "config.yaml"]
    command += [
        "--cores",
        "2",
        "--latency-wait",
        "5",
        "--slurm-init-seconds-before-status-checks",
        "8",
    ]
    jobs, deadline = {}, time.monotonic() + TIME_LIMIT
    with (folder / "console.txt").open("w") as console:
        run = subprocess.Popen(command, cwd=folder, stdout=console, stderr=console)
        try:
            while run.poll() is None and time.monotonic() < deadline:
                jobs |= jobs_in(folder)
                running = [
                    j for j in jobs.values() if (j["State"], j["Partition"]) == ("RUNNING", "gpu")
                ]
                if cancel_a_gpu_job and running:
                    subprocess.run(["scancel", running[0]["JobID"]], check=True)
                    cancel_a_gpu_job = False
                time.sleep(0.5)
        finally:
            run.send_signal(signal.SIGINT)  # Snakemake then cancels its jobs; SIGTERM would wait
            run.wait(60)
    table = pd.DataFrame((jobs | jobs_in(folder)).values(), columns=FIELDS)
    return run.returncode, (folder / "console.txt").read_text(), table


@pytest.fixture(scope="module")
def on_slurm(finished, tmp_path_factory):
    """Every method from its cohort onwards. Figures are drawn for one analysis, to save time."""
    folder = tmp_path_factory.mktemp("on slurm")
    shutil.copytree(
        finished.folder / "results/private/_cohorts", folder / "results/private/_cohorts"
    )
    shutil.copytree(finished.folder / ".snakemake", folder / ".snakemake")
    names = list(tiny_config()["analyses"])
    targets = [f"results/private/{name}/work/{own}" for name in names for own in COMPARED]
    targets += [f"results/private/{names[0]}/work/figures"]
    status, console, jobs = run_on_slurm(folder, tiny_config(), *targets, cancel_a_gpu_job=True)
    assert status == 0, console
    return folder, console, jobs


def test_only_training_asks_for_a_gpu(on_slurm):
    _, _, jobs = on_slurm
    trains = jobs["Comment"].str.match(f"rule_({'|'.join(GPU_RULES)})(_wildcards|$)")
    assert trains.any()
    assert list(jobs["Partition"]) == ["gpu" if yes else "cpu" for yes in trains]
    assert list(jobs["tres-per-job"].str.contains("gpu[:=]1")) == list(trains)


def test_short_steps_share_a_job(on_slurm):
    _, _, jobs = on_slurm
    assert jobs["Comment"].str.contains("disclose_draw_figures").sum() == 1


def test_a_cancelled_job_is_run_again_with_twice_the_memory(on_slurm):
    _, console, jobs = on_slurm
    (cancelled,) = jobs[jobs["State"] == "CANCELLED"].itertuples()
    tries = jobs[jobs["Comment"] == cancelled.Comment]
    assert list(tries["State"]) == ["CANCELLED", "COMPLETED"]
    first, second = (
        float(text[:-1]) * {"M": 1, "G": 1024}[text[-1]] for text in tries["MinMemory"]
    )
    assert second == pytest.approx(2 * first, rel=0.01)
    assert "Its SLURM job was cancelled." in console


def test_results_equal_a_local_runs(on_slurm, finished):
    def answers(folder):
        work = folder / "results/private"
        files = [*work.glob("*/work/patients.parquet"), *work.glob("*/work/tables/*/tables/*.csv")]
        return {path.relative_to(work): path.read_bytes() for path in files}

    tables, local = answers(on_slurm[0]), answers(finished.folder)
    assert tables.keys() == local.keys()
    assert [path for path, table in tables.items() if table != local[path]] == []


def test_a_failed_job_shows_its_cause(tmp_path):
    config = clinic_config(tmp_path, status={"classes": ["ill", "wel"]})
    status, console, _ = run_on_slurm(tmp_path, config, "--retries", "0")
    assert status == 1
    assert "Failed: status: select rows" in console
    assert "Did you mean 'well'?" in console
    assert "Traceback" not in console
