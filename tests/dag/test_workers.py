"""Scripts that are handed over to lasting workers behave as if each had its own Python."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from cohortatlas.dag.workers import start_workers


@pytest.fixture
def workers():
    yield (own := start_workers.__wrapped__())
    own.close()


@pytest.fixture
def run(workers, tmp_path):
    """Run a script's text, and return its exit status and the process that ran it."""

    def run(code="", name="script", threads="1"):
        script, record = tmp_path / f"{{1}} {name}.py", tmp_path / f"{name}.pid"
        script.write_text(f"import os, sys\nopen('{record}', 'w').write(str(os.getpid()))\n{code}")
        environment = os.environ | {"OMP_NUM_THREADS": threads}
        status = subprocess.call(
            [*workers.launcher, sys.executable, script], env=environment, cwd=tmp_path, timeout=60
        )
        return status, int(record.read_text())

    return run


def kill(pid):
    process = psutil.Process(pid)
    process.kill()
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            time.sleep(0.01)


def test_one_process_runs_job_after_job_and_what_they_print_is_no_answer(run):
    first = run("print(); sys.path.append('left over')")
    assert run("assert __name__ == '__main__' and 'left over' not in sys.path") == first
    assert first[0] == 0


@pytest.mark.parametrize("ending", ["sys.exit(3)", "1 / 0", "os.kill(os.getpid(), 9)"])
def test_a_failure_is_passed_on_and_the_next_job_gets_a_new_process(run, ending):
    failed, after = run(ending), run()
    assert (failed[0], after[0]) == (1, 0)
    assert failed[1] != after[1]


def test_a_worker_that_has_grown_ends_after_its_job(run):
    grown = run("from cohortatlas.dag import memory; memory.peak_mb = lambda: 10**9")
    assert grown[0] == 0 and run()[1] != grown[1]


def test_a_worker_that_was_killed_while_idle_fails_no_job(run):
    _, worker = run()
    kill(worker)
    assert run()[0] == 0


def test_a_fork_server_that_was_killed_is_started_again(run):
    _, worker = run()
    kill(psutil.Process(worker).ppid())
    kill(worker)
    assert run()[0] == 0


def test_a_job_that_is_killed_as_it_is_handed_over_is_dropped_in_silence(run, workers, capfd):
    with socket.socket(socket.AF_UNIX) as handover:
        handover.connect(workers.server_address)
        handover.sendall(b'["script')
        handover.shutdown(socket.SHUT_WR)
        assert handover.recv(1) == b""
    assert run()[0] == 0 and not capfd.readouterr().err


def test_closing_ends_a_running_job_and_starts_no_other(run, workers, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(run, f"open('{pipe}').read()")
        with pipe.open("w"):
            workers.close()
            status, worker = stuck.result()
    assert status == 1 and not psutil.pid_exists(worker)
    assert run() == (1, worker)


def test_a_worker_that_has_long_been_idle_ends(run, workers, monkeypatch):
    _, worker = run()
    monkeypatch.setattr("cohortatlas.dag.workers.IDLE_SECONDS", 0)
    workers.service_actions()
    status, next_worker = run()
    assert status == 0 and next_worker != worker


def test_only_a_job_that_reads_starts_before_the_libraries_are_imported(
    run, workers, tmp_path, monkeypatch
):
    workers.warm_up(["no_such_module", "wave"])
    with monkeypatch.context() as impatient:
        impatient.setattr("cohortatlas.dag.workers.IDLE_SECONDS", 0)
        workers.service_actions()
    status, _ = run("assert 'wave' not in sys.modules", name="copy.read")
    later = run("assert 'wave' in sys.modules and not sys.flags.hash_randomization")
    assert run(f"assert os.path.samefile('.', '{tmp_path}')") == later
    assert status == later[0] == 0


def test_a_job_with_more_threads_gets_a_process_of_its_own(run):
    worker = run()[1]
    status, own = run("assert os.environ['OMP_NUM_THREADS'] == '2'", threads="2")
    assert status == 0 and own != worker == run()[1]


def test_jobs_run_side_by_side(run, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        ends = pool.map(run, [f"open('{pipe}', '{mode}').close()" for mode in "rw"], "rw")
        assert [status for status, _ in ends] == [0, 0]
