"""Mistakes, kills and full disks, on a user's own file with the quickest method."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, clinic_config, cohortatlas, planned, report_tables, snakemake

pytestmark = pytest.mark.xdist_group("mishaps")
PATIENTS = "results/private/status/work/patients.parquet"


def hooked(folder, code):
    """An environment in which every Python process starts by running the code."""
    (hook := folder / "hook").mkdir()
    (hook / "sitecustomize.py").write_text(code)
    return os.environ | {"PYTHONPATH": f"{hook}{os.pathsep}{ROOT / 'src'}"}


def failing_run(folder, config, **options):
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    arguments = ["run", "--cores", "4", "--configfile", "config.yaml"]
    run = cohortatlas(folder, *arguments, check=False, **options)
    assert run.returncode == 1
    assert "Traceback" not in run.stdout
    assert "CalledProcessError" not in run.stdout
    return run.stdout


def test_config_mistakes_come_together_before_any_job(tmp_path):
    console = failing_run(
        tmp_path, clinic_config(tmp_path, a={"max_leaf": 3}, b={"group": "statu"})
    )
    assert "Did you mean 'max_leaves'?" in console
    assert "Did you mean 'status'?" in console
    assert not (tmp_path / "results").exists()


def test_a_file_replaced_by_an_older_one_is_read_again(clinic):
    folder, config = clinic
    assert planned(folder, config) == set()
    file = folder / "my patients.csv"
    file.write_text(file.read_text().replace("north", "NORTH"))
    os.utime(file, (0, 0))
    assert {"read_cohort", "score_patients"} <= dict(planned(folder, config)).keys()


def run_until_writing_breaks(folder, mishap, *arguments):
    """Run the DAG, with the mishap coming halfway through the first Parquet file."""
    code = (
        "import os, pathlib, signal, pandas\n"
        "def write(frame, path, **_):\n"
        "    pathlib.Path(path).write_bytes(b'PAR1')\n"
        f"    {mishap}\n"
        "pandas.DataFrame.to_parquet = write\n"
    )
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", *arguments]
    return subprocess.run(
        [*command, "--cores", "1", "--configfile", "config.yaml"],
        cwd=folder,
        env=hooked(folder, code),
        start_new_session=True,
        capture_output=True,
        text=True,
    )


def test_a_killed_run_flags_the_old_results_and_resumes_to_the_same_ones(undisturbed, clinic):
    folder, config = clinic
    file = folder / "my patients.csv"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "results/private").chmod(0o755)
    run = run_until_writing_breaks(folder, "os.killpg(0, signal.SIGKILL)")
    assert run.returncode == -signal.SIGKILL
    assert (folder / "results/private").stat().st_mode & 0o077 == 0
    assert "Out of date" in (page := folder / "results/report/index.html").read_text()
    assert_same_tables(folder, undisturbed)
    snakemake(folder, config)
    assert "Out of date" not in page.read_text()
    assert_same_tables(folder, undisturbed)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_run_resumes(undisturbed, clinic):
    folder, config = clinic
    mishap = "pathlib.Path('/dev/full').write_bytes(b'the rest')"
    run = run_until_writing_breaks(folder, mishap, "--force", PATIENTS)
    assert "The disk or your quota is full" in run.stderr
    assert_same_tables(folder, undisturbed)
    snakemake(folder, config)
    assert_same_tables(folder, undisturbed)


def test_a_job_that_is_tried_again_gets_twice_the_threads(clinic):
    folder, _ = clinic
    environment = hooked(
        folder,
        "import os, sys\n"
        "@sys.addaudithook\n"
        "def on(event, code):\n"
        "    if event == 'exec' and code[0].co_filename.endswith('.score_patients.py'):\n"
        "        threads = [os.environ[f'{name}_NUM_THREADS'] for name in ('OMP', 'NUMBA')]\n"
        "        print(*threads, file=open('threads.txt', 'a'), flush=True)\n"
        "        threads[0] == '4' or os._exit(1)\n",
    )
    arguments = ["--force", PATIENTS, "--cores", "4", "--retries", "2"]
    cohortatlas(folder, "run", *arguments, "--configfile", "config.yaml", env=environment)
    assert (folder / "threads.txt").read_text().splitlines() == ["1 1", "2 2", "4 4"]


def assert_same_tables(folder, other):
    tables, others = report_tables(folder), report_tables(other)
    assert tables.keys() == others.keys()
    assert [path for path, table in tables.items() if not table.equals(others[path])] == []


def test_an_analysis_fans_out_over_subsets_and_drops_its_old_results(clinic):
    folder, config = clinic
    config["analyses"]["status"]["subsets"] = {"columns": ["site"]}
    snakemake(folder, config)
    report = folder / "results/report"
    assert {path.name for path in report.glob("status*")} == {
        "status",
        "status.north",
        "status.south",
    }
    assert not (folder / "results/private/status/patients.parquet").exists()
    north = pd.read_parquet(folder / "results/private/status.north/patients.parquet")
    sites = pd.read_csv(folder / "my patients.csv")["site"]
    assert list(north["split"] != "unused") == list(sites == "north")
    assert planned(folder, config) == set()


def test_an_unknown_profile_is_refused(tmp_path):
    run = cohortatlas(tmp_path, "run", "--workflow-profile", "slrum", check=False)
    assert run.returncode == 1
    assert "There is no profile slrum" in run.stdout
