"""How much memory a job's process has held."""

import resource
import sys


def peak_mb() -> int:
    """Return the most memory that this process has held."""
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // unit
