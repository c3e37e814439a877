"""The environment in which jobs start."""

import os
from pathlib import Path

_FALLBACK_CACHES = {"NUMBA_CACHE_DIR": "numba", "MPLCONFIGDIR": "matplotlib"}


def job_prefix() -> str:
    """Shell commands that go before every job."""
    # Snakemake limits OpenMP and BLAS to the job's threads, but does not know numba.
    exports = ["NUMBA_NUM_THREADS=$OMP_NUM_THREADS"]
    if not os.access(Path.home(), os.W_OK):
        exports += [
            f'{variable}="$PWD/.snakemake/cache/{folder}"'
            for variable, folder in _FALLBACK_CACHES.items()
            if variable not in os.environ
        ]
    return f"set -euo pipefail; export {' '.join(exports)}; "
