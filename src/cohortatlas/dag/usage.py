"""The memory of a process that is ours: a command, a Snakemake run or a worker."""

import atexit
import gc
import sys


def collect_garbage_rarely() -> None:
    """Spare the process most collections, since a full one walks every library's objects."""
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)  # or Python would search all its libraries once more, as it ends


def peak_mb() -> int:
    """Return the most memory that this process has held."""
    import resource  # here, since Windows has none and only the DAG needs it

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit
