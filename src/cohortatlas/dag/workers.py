"""Python processes that each run one job after another, so that libraries are imported once.

Starting Python and importing costs a job 1 to 5 s, which is more than most steps of a small study
take. Rules stay ordinary `script` rules: Snakemake's shell prefix puts handover.py before each
command, and that passes the script here.
"""

import atexit
import json
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

HANDOVER = Path(__file__).with_name("handover.py")


class Workers(socketserver.ThreadingUnixStreamServer):
    """Runs each script that is handed over in an idle worker, or else in a new one."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: Path) -> None:
        super().__init__(str(address), _Job)
        self._idle: list[subprocess.Popen[str]] = []

    def run(self, script: str, environment: dict[str, str]) -> int:
        """Run the script, and return its exit status."""
        worker = self._idle_worker() or _new_worker(environment)
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):  # it has just been killed, and its status says so
            print(json.dumps(script), file=worker.stdin, flush=True)
        if not worker.stdout.readline():
            return worker.wait()
        self._idle.append(worker)
        return 0

    def dismiss(self) -> None:
        """End the idle workers. Waiting for them adds their CPU time to the run's."""
        while self._idle:
            self._idle.pop().communicate()

    def _idle_worker(self) -> subprocess.Popen[str] | None:
        """Take the living worker that last had a job, and so has most likely imported what is needed."""
        with suppress(IndexError):
            while (worker := self._idle.pop()).poll() is not None:
                pass
            return worker
        return None


def _new_worker(environment: dict[str, str]) -> subprocess.Popen[str]:
    command, pipe = [sys.executable, "-P", "-m", "cohortatlas.dag.worker"], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True)


class _Job(socketserver.StreamRequestHandler):
    server: Workers

    def handle(self) -> None:
        status = self.server.run(*json.loads(self.rfile.readline()))
        with suppress(BrokenPipeError):
            self.wfile.write(b"%d" % status)


def start_workers() -> list[str]:
    """Wait for jobs until this process ends, and return the words that hand a command over."""
    folder = Path(tempfile.mkdtemp(prefix="cohortatlas"))  # only its owner can enter it
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        workers = Workers(address := folder / "jobs")
    except OSError:  # the path is too long for a socket, so each job starts its own Python
        return []
    atexit.register(workers.dismiss)
    threading.Thread(target=workers.serve_forever, daemon=True).start()
    return [sys.executable, "-I", "-S", str(HANDOVER), str(address)]
