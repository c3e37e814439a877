"""Mistakes, kills and full disks, on a user's own file with the quickest method."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import ROOT, clinic_config, cohortatlas, planned, report_tables, snakemake

pytestmark = pytest.mark.xdist_group("mishaps")
PATIENTS = "results/private/status/patients.parquet"
ANSWERS = [PATIENTS, "results/report/status/summary.json"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    snakemake(folder, clinic_config(folder, status={}), *ANSWERS)
    return folder


@pytest.fixture
def clinic(undisturbed, tmp_path):
    """A copy of that run, and its config."""
    folder = shutil.copytree(undisturbed, tmp_path / "clinic")
    return folder, yaml.safe_load((folder / "config.yaml").read_text())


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


def test_a_mistake_in_any_cohort_stops_all_training(tmp_path):
    config = clinic_config(tmp_path, good={})
    config["analyses"]["bad"] = {"method": "stable_clusters", "cohort": "damaged"}
    patients = pd.read_csv(tmp_path / "my patients.csv").astype(str)
    patients.loc[7, "sugar"] = "#DIV/0!"
    patients.to_csv(tmp_path / "damaged.csv", index=False)
    config["cohorts"]["damaged"] = {"patients": {"path": "damaged.csv", "id": "id"}}
    # This cohort takes seconds longer than the other, during which cores are idle.
    environment = hooked(
        tmp_path,
        "import atexit, sys, time\n"
        "job = lambda: getattr(sys.modules['__main__'], 'snakemake', None)\n"
        "atexit.register(lambda: time.sleep(10 * ('damaged.csv' in getattr(job(), 'input', []))))\n",
    )
    console = failing_run(tmp_path, config, env=environment)
    assert "Failed: bad: check columns" in console
    assert "#DIV/0!" in console
    assert "grow tree" not in console
    assert "compile umap" not in console


def test_a_failed_rerun_leaves_no_old_answer(clinic):
    folder, config = clinic
    config["analyses"]["status"]["where"] = "sugar > 100"
    assert "needs at least 20 patients" in failing_run(folder, config)
    assert [answer for answer in ANSWERS if (folder / answer).exists()] == []


def test_a_file_replaced_by_an_older_one_is_read_again(clinic):
    folder, config = clinic
    assert planned(folder, config, *ANSWERS) == set()
    file = folder / "my patients.csv"
    file.write_text(file.read_text().replace("north", "NORTH"))
    os.utime(file, (0, 0))
    assert {"read_cohort", "score_patients"} <= dict(planned(folder, config, *ANSWERS)).keys()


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


def test_a_killed_run_stays_private_and_resumes_to_the_same_results(undisturbed, tmp_path):
    config = clinic_config(tmp_path, status={})
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    run = run_until_writing_breaks(tmp_path, "os.killpg(0, signal.SIGKILL)")
    assert run.returncode == -signal.SIGKILL
    assert list(tmp_path.glob("results/private/_cohorts/clinic/cohort/*.parquet"))
    assert (tmp_path / "results/private").stat().st_mode & 0o077 == 0

    snakemake(tmp_path, config, *ANSWERS)
    assert_same_tables(tmp_path, undisturbed)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_run_resumes(undisturbed, clinic):
    folder, config = clinic
    mishap = "pathlib.Path('/dev/full').write_bytes(b'the rest')"
    run = run_until_writing_breaks(folder, mishap, "--force", PATIENTS)
    assert "The disk or your quota is full" in run.stderr
    assert "CalledProcessError" not in run.stderr
    assert not (folder / PATIENTS).exists()

    snakemake(folder, config, *ANSWERS)
    assert_same_tables(folder, undisturbed)


def test_a_job_that_is_tried_again_gets_twice_the_threads(clinic):
    folder, _ = clinic
    environment = hooked(
        folder,
        "import os, sys\n"
        "if sys.orig_argv[-1].endswith('score_patients.py'):\n"
        "    threads = [os.environ[f'{name}_NUM_THREADS'] for name in ('OMP', 'NUMBA')]\n"
        "    print(*threads, file=open('threads.txt', 'a'), flush=True)\n"
        "    threads[0] == '4' or os._exit(1)\n",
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
    assert not (folder / PATIENTS).exists()
    north = pd.read_parquet(folder / "results/private/status.north/patients.parquet")
    sites = pd.read_csv(folder / "my patients.csv")["site"]
    assert list(north["split"] != "unused") == list(sites == "north")
    assert planned(folder, config) == set()

    config["analyses"]["status"]["where"] = "site == 'north'"
    snakemake(folder, config, "results/private/status/work/subsets.json")
    assert list(report.glob("status.*")) == []


def test_an_unknown_profile_is_refused(tmp_path):
    run = cohortatlas(tmp_path, "run", "--workflow-profile", "slrum", check=False)
    assert run.returncode == 1
    assert "There is no profile slrum" in run.stdout
