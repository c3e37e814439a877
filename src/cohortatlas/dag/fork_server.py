"""A process that imports libraries and forks workers, which then start with them imported.

It computes nothing, so it starts no thread pool and no GPU, and is safe to fork. Its input is a
socket on which each request is a JSON list of modules to import. One that comes with a connection
also asks for a worker, to serve that connection.
"""

import gc
import importlib
import json
import multiprocessing
import os
import signal
import socket
from contextlib import suppress
from typing import NoReturn

from cohortatlas.dag.garbage import collect_garbage_rarely
from cohortatlas.dag.worker import work


def main() -> None:
    """Serve requests in order until the socket closes."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    collect_garbage_rarely()
    gc.disable()
    signal.signal(signal.SIGTERM, _end)
    while True:
        # A byte at a time, so that a connection comes with its own request.
        line, connections, _, _ = socket.recv_fds(requests, 1, 1)
        if not line:
            _end()
        while not line.endswith(b"\n"):
            line += requests.recv(1) or _end()
        for module in json.loads(line):
            with suppress(Exception):  # the job that needs it will say what is wrong
                importlib.import_module(module)
        for connection in connections:
            os.set_inheritable(connection, False)
            gc.freeze()  # or a worker's first collection would copy all the memory that it shares
            forking = multiprocessing.get_context("fork")
            forking.Process(target=_become_worker, args=(requests, connection)).start()
            os.close(connection)


def _become_worker(requests: socket.socket, connection: int) -> None:
    requests.close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.enable()
    # A copy, so that the connection closes only with the process, once its memory is free.
    with suppress(ConnectionError):
        work(socket.socket(fileno=os.dup(connection)))


def _end(*_: object) -> NoReturn:
    """End, with the workers. Waiting for them adds their CPU time to the run's."""
    for worker in multiprocessing.active_children():
        worker.kill()
        worker.join()
    os._exit(0)


if __name__ == "__main__":
    main()
