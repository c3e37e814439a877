"""Python processes that each run one job after another, so that libraries are imported once.

Starting Python and importing costs a job 1 to 5 s, which is more than most steps of a small study
take. Rules stay ordinary `script` rules: Snakemake's shell prefix puts handover.py before each
command, and that passes the script here. Workers are copies of the fork server, which imports
while Snakemake plans and the first jobs run.
"""

import atexit
import json
import math
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from ast import literal_eval
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.connection import wait
from pathlib import Path

from cohortatlas.dag import DAG_ROOT, ctrl_c
from cohortatlas.dag.environment import worker_environment
from cohortatlas.dag.worker import READY, RETIRED

HANDOVER = Path(__file__).with_name("handover.py")
READING = DAG_ROOT / "scripts/cohorts"
IDLE_SECONDS = 3
FOR_READING = ("snakemake.iocontainers", "cohortatlas.dag.job", "cohortatlas.io.read")
FOR_REPORTING = (
    *("cohortatlas.pipeline.figures", "matplotlib.backends.backend_pdf", "sklearn.metrics"),
    *("cohortatlas.pipeline.staging", "cohortatlas.describe.overview", "docx"),
)


@dataclass(frozen=True, eq=False)
class _Worker:
    connection: socket.socket
    imported: int
    """How many modules the fork server had been asked for, before it was asked for this worker."""


class Workers(socketserver.ThreadingUnixStreamServer):
    """Runs each script that is handed over in an idle worker, or else in a new one."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: Path) -> None:
        super().__init__(str(address), _Job)
        self.launcher = [sys.executable, "-I", "-S", str(HANDOVER), str(address)]
        """The words that hand a command over."""
        self._lock = threading.RLock()
        self._living: set[_Worker] = set()
        self._idle: dict[_Worker, float] = {}
        """When each became idle, earliest first."""
        self._modules: set[str] = set()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._is_closed = False

    def warm_up(self, modules: Iterable[str] = ()) -> None:
        """Start importing what every run needs, and these modules, without waiting for it.

        The first jobs only read, so they get a worker that need not wait for the rest.
        """
        with self._lock:
            if not self._modules:
                self._ask(FOR_READING)
                self._idle[self._new_worker()] = math.inf  # it waits, however long planning takes
            self._ask([*FOR_REPORTING, *modules])

    def run(self, job: bytes) -> bool:
        """Run the job that handover.py describes, and return whether it succeeded."""
        # Snakemake runs a copy of the script, named as in tmp1234.read.py.
        name = Path(literal_eval(job.decode())[0]).name.partition(".")[2]
        worker, answer = self._take_worker(only_reads=(READING / name).is_file()), b""
        with suppress(ConnectionError), worker.connection.makefile("rb") as answers:
            worker.connection.sendall(job)
            if (answer := answers.readline()) == RETIRED:
                answers.read()  # so that its memory is free before the next job starts
        with self._lock:
            if answer == READY:
                self._idle[worker] = time.monotonic()
            else:
                self._dismiss(worker)
        return answer in (READY, RETIRED)

    def service_actions(self) -> None:
        """End the workers that have long been idle, since a running job may need their memory."""
        with self._lock:
            for worker, since in list(self._idle.items()):
                if time.monotonic() - since > IDLE_SECONDS:
                    self._dismiss(worker)

    def close(self) -> None:
        """End the workers and the fork server, even if it is still importing."""
        with self._lock:
            self._is_closed = True
            for worker in list(self._living):
                self._dismiss(worker)
        if self._server:
            self._server[0].terminate()
            self._server[0].wait()

    def _take_worker(self, *, only_reads: bool) -> _Worker:
        """Return the idle worker that last had a job, among those that have the job's libraries."""
        with self._lock:
            for worker in reversed(list(self._idle)):
                if wait([worker.connection], timeout=0):  # it has been killed
                    self._dismiss(worker)
                elif only_reads or worker.imported == len(self._modules):
                    del self._idle[worker]
                    return worker
            return self._new_worker()

    def _new_worker(self) -> _Worker:
        ours, theirs = socket.socketpair()
        with theirs:
            self._ask([], theirs.fileno())
        self._living.add(worker := _Worker(ours, len(self._modules)))
        return worker

    def _dismiss(self, worker: _Worker) -> None:
        self._living.discard(worker)
        self._idle.pop(worker, None)
        with suppress(OSError):
            worker.connection.shutdown(socket.SHUT_WR)
        worker.connection.close()

    def _ask(self, modules: Iterable[str], *connections: int) -> None:
        """Send the fork server a request, after starting it if it is not running."""
        if self._is_closed or ctrl_c.was_pressed():
            return
        if not self._server or self._server[0].poll() is not None:
            self._server = _start_fork_server()
        new = [module for module in dict.fromkeys(modules) if module not in self._modules]
        self._modules.update(new)
        with suppress(ConnectionError):  # it has just been killed, and the job fails
            socket.send_fds(self._server[1], [json.dumps(new).encode() + b"\n"], connections)


def _start_fork_server() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-m", "cohortatlas.dag.fork_server"]
    # It inherits the mask, so Ctrl-C reaches neither it nor its workers, even as they start.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with theirs:
            environment = worker_environment()
            return subprocess.Popen(command, stdin=theirs.fileno(), stdout=2, env=environment), ours
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class _Job(socketserver.StreamRequestHandler):
    server: Workers

    def handle(self) -> None:
        with suppress(ConnectionError):
            if (job := self.rfile.readline()).endswith(b"\n"):  # or it was killed as it asked
                self.wfile.write(b"0" if self.server.run(job) else b"1")


@cache
def start_workers() -> Workers | None:
    """Wait for jobs until this process ends. Without a socket, each job starts its own Python."""
    folder = Path(tempfile.mkdtemp(prefix="cohortatlas"))  # only its owner can enter it
    ctrl_c.tidy_up.append(atexit.register(partial(shutil.rmtree, folder, ignore_errors=True)))
    try:
        workers = Workers(folder / "jobs")
    except OSError:  # the path is too long
        return None
    ctrl_c.tidy_up.append(atexit.register(workers.close))
    threading.Thread(target=workers.serve_forever, daemon=True).start()
    return workers
