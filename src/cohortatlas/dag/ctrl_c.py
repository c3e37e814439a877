"""Ending a run on Ctrl-C.

Python's KeyboardInterrupt strikes anywhere, so Snakemake may swallow it or lose track of a thread,
and a job that is just starting misses the signal. Instead jobs ignore Ctrl-C, and the run ends them.
"""

import atexit
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

EXIT_STATUS = 128 + signal.SIGINT
POLL_SECONDS = 0.1

tidy_up: list[Callable[[], object]] = []
"""What must be done even by a run that exits at once."""


class _CtrlC:
    def __init__(self) -> None:
        self._is_local: Callable[[], bool] = lambda: True
        self._sockets: tuple[socket.socket, socket.socket] | None = None

    def take_over(self, is_local: Callable[[], bool] = lambda: True) -> None:
        """Handle Ctrl-C from now on. `is_local` says whether the jobs run on this machine."""
        self._is_local = is_local
        if not self._sockets:
            # Signals are written here as they arrive; a handler waits for the main thread to wake.
            self._sockets = socket.socketpair()
            self._sockets[0].setblocking(False)
            signal.set_wakeup_fd(self._sockets[0].fileno())
            signal.signal(signal.SIGINT, self._cancel_cluster_jobs)
            threading.Thread(target=self._end_local_jobs, daemon=True).start()

    def was_pressed(self) -> bool:
        """Return whether Ctrl-C has been pressed."""
        if self._sockets:
            with suppress(BlockingIOError):
                peek = socket.MSG_PEEK | socket.MSG_DONTWAIT
                return signal.SIGINT in self._sockets[1].recv(4096, peek)
        return False

    def _cancel_cluster_jobs(self, *_: object) -> None:
        if callable(signal.getsignal(signal.SIGTERM)) and not self._is_local():
            raise KeyboardInterrupt  # only this makes Snakemake cancel them

    def _end_local_jobs(self) -> None:
        while not self.was_pressed():
            time.sleep(POLL_SECONDS)
        # On SIGTERM, Snakemake starts no more jobs. It listens for that once it has planned them.
        stop_scheduling = signal.getsignal(signal.SIGTERM)
        if not callable(stop_scheduling):
            _kill_descendants()
            for task in tidy_up:
                task()
            os._exit(EXIT_STATUS)
        if self._is_local():
            # Called from here, since it takes a lock that the main thread may hold.
            stop_scheduling(signal.SIGTERM, None)
            atexit.register(_kill_descendants)
            while True:  # a job may have been about to start
                _kill_descendants()
                time.sleep(POLL_SECONDS)


_ctrl_c = _CtrlC()
take_over, was_pressed = _ctrl_c.take_over, _ctrl_c.was_pressed


def _kill_descendants() -> None:
    # All are suspended first, or a worker could write on after Snakemake had cleared its outputs.
    for process in list(_suspend_descendants(psutil.Process())):
        with suppress(psutil.Error):
            process.kill()


def _suspend_descendants(parent: psutil.Process) -> Iterator[psutil.Process]:
    """Suspend and yield each before its own children, so that it cannot start one unseen."""
    for child in parent.children():
        with suppress(psutil.Error):
            child.suspend()
            yield child
            yield from _suspend_descendants(child)
