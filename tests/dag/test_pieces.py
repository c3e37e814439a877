"""Resources, devices, causes and the jobs' environment, without running a DAG."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cohortatlas.cohort.spec import SimulationSpec
from cohortatlas.dag import environment, sources
from cohortatlas.dag.devices import device_behind, hand_on_gpus
from cohortatlas.dag.failures import blame, cause_of
from cohortatlas.dag.resources import (
    HEAVY,
    MAX_THREADS,
    room_for_jobs,
    sharing_threads,
    simulating,
    threads_by_size,
    unpacked_mb,
)


def test_a_parquet_file_counts_at_its_size_in_memory(tmp_path):
    pd.DataFrame(np.zeros((100_000, 10))).rename(columns=str).to_parquet(tmp_path / "zeros.parquet")
    (tmp_path / "half written.parquet").write_bytes(b"PAR1")
    assert unpacked_mb([tmp_path, tmp_path / "not yet"]) == 8


@pytest.mark.parametrize("resource", ["mem_mb", "runtime"])
def test_requests_grow_with_the_input_and_double_on_retry(tmp_path, resource):
    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(10**9)
    request = HEAVY[resource]
    assert request(None, [], 1) < request(None, [large], 1) == request(None, [large], 3) / 4
    assert [threads_by_size(None, [], attempt) for attempt in (1, 2, 3)] == [1, 2, 4]
    assert threads_by_size(None, [large], 1) == threads_by_size(None, [large], 3) == MAX_THREADS


def test_two_cores_have_room_for_one_large_job_and_four_for_two(tmp_path):
    with (file := tmp_path / "large.csv").open("wb") as opened:
        opened.truncate(10**10)
    small, large = (HEAVY["held_mb"](None, files, 1) for files in ([], [file]))
    assert large <= room_for_jobs(1)
    assert large + small <= room_for_jobs(2) < 2 * large <= room_for_jobs(4)
    threads = [sharing_threads(lambda n=n: n)(None, [file], 1) for n in (1, 2, 6, None)]
    assert threads == [1, 1, 3, MAX_THREADS]


def test_a_larger_simulation_asks_for_more():
    def memory(rows, attempt=1):
        simulation = SimulationSpec(kind="emergency", rows=rows)
        return simulating(lambda _: simulation)["mem_mb"](None, attempt)

    assert memory(None) < 8_000 < memory(1_000_000) == memory(1_000_000, attempt=2) / 2


def test_the_gpu_that_trained_is_handed_on_to_the_model(tmp_path, monkeypatch):
    weights, model = folders = [tmp_path / name for name in ("weights", "model")]
    for folder in folders:
        folder.mkdir(parents=True)
    assert device_behind(model) == "CPU"
    with monkeypatch.context() as patch:
        cuda = SimpleNamespace(is_initialized=lambda: True, get_device_name=lambda: "Some GPU")
        patch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
        patch.setitem(sys.modules, "cohortatlas.neural.device", SimpleNamespace(why_no_gpu=str))
        hand_on_gpus([], [weights])
    hand_on_gpus([weights], [model])
    assert device_behind(model) == "Some GPU"


def test_a_jobs_own_words_come_before_slurms(tmp_path):
    message = "SLURM-job '12' failed, SLURM status is: 'OUT_OF_MEMORY'. Detailed failure reason"
    log = tmp_path / "job.log"
    assert cause_of([log], message) == "Its SLURM job ran out of memory."
    log.write_text("Working.\nFAILED: Two lines\nof cause.\n")
    assert cause_of([log], message) == "Two lines\nof cause."


def test_a_killed_group_blames_the_step_that_was_running(tmp_path):
    (tmp_path / "finished").write_text("Done in 1 CPU seconds and 200 MB.\n")
    (tmp_path / "killed").write_text("")
    steps = ["not started", "finished", "killed"]
    assert max(steps, key=lambda step: blame([tmp_path / step])) == "killed"


def test_a_new_release_of_a_library_reruns_only_its_users(monkeypatch):
    def fingerprints():
        sources.source_of.cache_clear()
        sources._digest.cache_clear()
        return [sources.source_of(s) for s in ("report/draw_figures.py", "cohorts/read.py")]

    release = sources._release
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_release", lambda n: b"99" if n == "matplotlib" else release(n))
        upgraded = fingerprints()
    assert [a == b for a, b in zip(upgraded, fingerprints(), strict=True)] == [False, True]


def test_libraries_keep_to_the_jobs_threads_and_cache_outside_a_read_only_home(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "absent"))
    for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    script = (
        "import joblib, matplotlib, numba, pyarrow, torch;"
        "print(joblib.cpu_count(), numba.get_num_threads(), pyarrow.cpu_count(), "
        "torch.get_num_threads(), numba.config.CACHE_DIR, matplotlib.get_configdir())"
    )
    command = ["bash", "-c", f'{environment.job_prefix([])} "$0" -c "$1"', sys.executable, script]
    as_snakemake_sets = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    answers = subprocess.check_output(command, env=as_snakemake_sets, text=True).split()
    assert answers[:4] == ["1"] * 4
    assert all(folder.startswith(str(tmp_path / ".snakemake")) for folder in answers[4:])
