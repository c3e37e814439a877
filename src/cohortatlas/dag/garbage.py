"""Garbage collection in a process that is ours: a command, a Snakemake run or a worker."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Spare the process most collections, since a full one walks every library's objects."""
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)  # or Python would search all its libraries once more, as it ends
