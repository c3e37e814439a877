"""Snakemake's own folder: letting a run start after a kill, and noticing that it is new."""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path


def release_dead_locks() -> None:
    """Unlock the folder if no run is alive in it.

    Snakemake's locks outlive a killed run. The kernel's do not, so they tell whether one is alive.
    """
    state = Path(".snakemake")
    with suppress(OSError):  # a file system without locks keeps to `snakemake --unlock`
        state.mkdir(exist_ok=True)
        held_until_exit = os.open(state / "alive", os.O_RDWR | os.O_CREAT, 0o666)
        with suppress(BlockingIOError):
            fcntl.flock(held_until_exit, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(state / "locks", ignore_errors=True)
        fcntl.flock(held_until_exit, fcntl.LOCK_SH)


def records_since() -> Path:
    """Return a file as old as Snakemake's records, for the first rules to depend on.

    Only those records say which settings made a work folder, so older work must be done again.
    """
    if not (marker := Path(".snakemake/records_since")).exists():
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
    return marker
