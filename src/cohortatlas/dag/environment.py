"""The environment in which jobs start."""

import os
import shlex
from pathlib import Path

_SET_BY_SNAKEMAKE = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
)
# Snakemake limits OpenMP and BLAS, which torch and Arrow follow, but knows nothing of these.
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "TORCHINDUCTOR_COMPILE_THREADS")
# By default glibc hands large blocks back as soon as they are freed, so the kernel has to clear
# fresh pages for every temporary array and every picture.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(64 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}
_CACHES = {"NUMBA_CACHE_DIR": "numba", "MPLCONFIGDIR": "matplotlib", "XDG_CACHE_HOME": ""}


def fallback_caches() -> dict[str, str]:
    """Return variables that move caches into the working folder, if the home folder is read-only."""
    if os.access(Path.home(), os.W_OK):
        return {}
    cache = Path(".snakemake/cache").resolve()
    return {name: str(cache / folder) for name, folder in _CACHES.items() if name not in os.environ}


def worker_environment() -> dict[str, str]:
    """Return the environment of a job with one thread, for a process that starts before the job."""
    limits = dict.fromkeys((*_SET_BY_SNAKEMAKE, *_THREAD_LIMITS), "1")
    # Asked in torch's usual way whether there is a GPU, a process denies it to those forked later.
    return os.environ | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"} | limits | _job_variables()


def job_prefix(launcher: list[str]) -> str:
    """Return what goes before every job's command: its variables, then the launcher's words."""
    exports = [f"{name}=$OMP_NUM_THREADS" for name in _THREAD_LIMITS]
    exports += [f"{name}={shlex.quote(value)}" for name, value in _job_variables().items()]
    # Jobs ignore Ctrl-C, since the run ends them itself.
    prefix = f"trap '' INT; set -euo pipefail; export {' '.join(exports)}; "
    # Snakemake takes braces for placeholders.
    return (prefix + shlex.join(launcher)).replace("{", "{{").replace("}", "}}")


def _job_variables() -> dict[str, str]:
    # Python's hashes of text, and so the order of its sets, otherwise change with every process.
    hashing = {"PYTHONHASHSEED": "0"}
    allocator = {name: os.environ.get(name, value) for name, value in _ALLOCATOR.items()}
    return hashing | allocator | fallback_caches()
