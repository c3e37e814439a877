"""The environment in which jobs start."""

import os
import shlex
from pathlib import Path

# Snakemake limits OpenMP and BLAS, which torch and Arrow follow, but knows nothing of these.
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "TORCHINDUCTOR_COMPILE_THREADS")
_CACHES = {"NUMBA_CACHE_DIR": "numba", "MPLCONFIGDIR": "matplotlib", "XDG_CACHE_HOME": ""}


def fallback_caches() -> dict[str, str]:
    """Return variables that move caches into the working folder, if the home folder is read-only."""
    if os.access(Path.home(), os.W_OK):
        return {}
    cache = Path(".snakemake/cache").resolve()
    return {name: str(cache / folder) for name, folder in _CACHES.items() if name not in os.environ}


def job_prefix(launcher: list[str]) -> str:
    """Return what goes before every job's command: its variables, then the launcher's words."""
    exports = [f"{name}=$OMP_NUM_THREADS" for name in _THREAD_LIMITS]
    exports += [f"{name}={shlex.quote(folder)}" for name, folder in fallback_caches().items()]
    # Python's hashes of text, and so the order of its sets, otherwise change with every process.
    prefix = f"set -euo pipefail; export PYTHONHASHSEED=0 {' '.join(exports)}; "
    # Snakemake takes braces for placeholders.
    return (prefix + shlex.join(launcher)).replace("{", "{{").replace("}", "}}")
