"""The DAG through a real SLURM: the throwaway one that slurm-up.sh starts."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, assert_fit_gives_the_same, clinic_config, tiny_config

pytestmark = pytest.mark.xdist_group("slurm")
FIELDS = ["JobID", "State", "Partition", "MinMemory", "Comment", "WorkDir"]
FIELDS += ["tres-per-job", "tres-per-node"]
RULES = "\n".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
GPU_RULES = re.findall(r"^rule (\w+):\n(?: .*\n)*? .*\*\*ON_GPU", RULES, re.MULTILINE)
TIME_LIMIT = 900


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
    command += ["--cores", "2", "--latency-wait", "5"]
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
                time.sleep(1)
        finally:
            run.send_signal(signal.SIGINT)  # Snakemake then cancels its jobs; SIGTERM would wait
            run.wait(60)
    table = pd.DataFrame((jobs | jobs_in(folder)).values(), columns=FIELDS)
    return run.returncode, (folder / "console.txt").read_text(), table


def config_of(*names):
    config = tiny_config()
    config["analyses"] = {name: config["analyses"][name] for name in names}
    return config


@pytest.fixture(scope="module")
def on_slurm(tmp_path_factory):
    """The method that has most kinds of job: slices, a GPU, and steps that share a job."""
    folder = tmp_path_factory.mktemp("on slurm")
    status, console, jobs = run_on_slurm(folder, config_of("fever"), cancel_a_gpu_job=True)
    assert status == 0, console
    return folder, console, jobs


def assert_only_training_has_a_gpu(jobs, request):
    trains = jobs["Comment"].str.match(f"rule_({'|'.join(GPU_RULES)})(_wildcards|$)")
    assert trains.any()
    assert list(jobs["Partition"]) == ["gpu" if yes else "cpu" for yes in trains]
    assert list(jobs[request].str.contains("gpu[:=]1")) == list(trains)


def test_only_training_asks_for_a_gpu(on_slurm):
    assert_only_training_has_a_gpu(on_slurm[2], "tres-per-job")


def test_short_steps_share_a_job(on_slurm):
    _, _, jobs = on_slurm
    assert jobs["Comment"].str.contains("disclose_draw_figures_draw_private_figures").sum() == 1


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


def test_results_equal_those_of_one_process(on_slurm, tmp_path):
    assert_fit_gives_the_same(on_slurm[0], "fever", tmp_path)


@pytest.mark.long
def test_gpus_can_be_asked_for_by_gres(tmp_path):
    resources = ["slurm_partition=cpu", "gpu_partition=gpu", "gpu_gres=gpu:1"]
    status, console, jobs = run_on_slurm(
        tmp_path, config_of("subtypes"), "--default-resources", *resources
    )
    assert status == 0, console
    assert_only_training_has_a_gpu(jobs, "tres-per-node")
    assert not jobs["tres-per-job"].str.contains("gpu").any()
    assert_fit_gives_the_same(tmp_path, "subtypes", tmp_path)


@pytest.mark.long
def test_the_methods_without_networks_give_the_same_results(tmp_path):
    names = sorted(tiny_config()["analyses"].keys() - {"fever", "subtypes"})
    status, console, jobs = run_on_slurm(tmp_path, config_of(*names))
    assert status == 0, console
    assert set(jobs["Partition"]) == {"cpu"}
    for name in names:
        assert_fit_gives_the_same(tmp_path, name, tmp_path)


@pytest.mark.long
def test_a_failed_job_shows_its_cause(tmp_path):
    config = clinic_config(tmp_path, status={"classes": ["ill", "wel"]})
    status, console, _ = run_on_slurm(tmp_path, config, "--retries", "0")
    assert status == 1
    assert "Failed: status: select rows" in console
    assert "Did you mean 'well'?" in console
    assert "Traceback" not in console
