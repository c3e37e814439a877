"""What jobs ask of a cluster, or of one machine. A rule names its kind, as in `resources: **LIGHT`."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from cohortatlas.simulate.files import rows_of

MAX_THREADS = 8
MB_PER_THREAD = 100
MB_PER_CORE, RUN_MB = 2048, 800
"""The memory that a run on one machine keeps within, and what it holds beside its jobs."""
SMALL_JOB_MB, LARGE_JOB_MB = 700, 2300
"""On two cores a large job has room only for a small one beside it."""
_COMPRESSED = {".gz", ".bz2", ".zst", ".zip", ".xlsx", ".xlsm", ".xlsb", ".ods"}
_COMPRESSION_RATIO = 8
_SIMULATED_ROW_BYTES = 200


def sized(*, mem_mb: int, copies: int, minutes: int, minutes_per_gb: int) -> dict[str, Any]:
    """Memory for so many copies of the input, and time to match. Both double at every retry."""

    def growing(base: int, per_mb: float) -> Callable[..., int]:
        return lambda _, input, attempt, made_mb=0: (
            math.ceil(base + per_mb * (unpacked_mb(input) + made_mb)) * 2 ** (attempt - 1)
        )

    limits = {"mem_mb": growing(mem_mb, copies), "runtime": growing(minutes, minutes_per_gb / 1000)}
    return limits | holding()


def holding(*, copies: float = 2) -> dict[str, Any]:
    """The memory that a job is likely to hold, where `mem_mb` is a limit that it should never meet.

    It stops growing at LARGE_JOB_MB, since steps take a large input a part at a time.
    """

    def held_mb(_: object, input: Iterable[str], attempt: int, made_mb: float = 0) -> int:
        return min(LARGE_JOB_MB, math.ceil(SMALL_JOB_MB + copies * (unpacked_mb(input) + made_mb)))

    return {"held_mb": held_mb}


def room_for_jobs(cores: int) -> int:
    """Return the most `held_mb` of the jobs that run together on one machine."""
    return max(LARGE_JOB_MB, cores * MB_PER_CORE - RUN_MB)


LIGHT = sized(mem_mb=1500, copies=4, minutes=10, minutes_per_gb=10)
HEAVY = sized(mem_mb=3000, copies=8, minutes=40, minutes_per_gb=120)


def simulating(simulation_of: Callable[[Any], Any]) -> dict[str, Any]:
    """HEAVY for a simulator, which has no input: by the rows that it makes."""

    def made_mb(wildcards: Any) -> float:
        simulation = simulation_of(wildcards)
        row_bytes = simulation.columns if simulation.kind == "emergency" else _SIMULATED_ROW_BYTES
        return rows_of(simulation) * row_bytes / 1e6

    def request(heavy: Callable[..., int]) -> Callable[..., int]:
        return lambda wildcards, attempt: heavy(wildcards, [], attempt, made_mb(wildcards))

    return {name: request(heavy) for name, heavy in HEAVY.items()}


def on_gpu(defaults: Mapping[str, Any] | None) -> dict[str, Any]:
    """HEAVY with a GPU, if Snakemake's default resources name a `gpu_partition`.

    It is asked for by `--gpus`, or by `--gres` if they also give a `gpu_gres`.
    """
    if not defaults or "gpu_partition" not in defaults:
        return HEAVY
    named = {name: str(resource.raw).strip("'\"") for name, resource in defaults.items()}
    request = {"gres": named["gpu_gres"]} if "gpu_gres" in named else {"gpu": 1}
    return HEAVY | request | {"slurm_partition": named["gpu_partition"]}


def threads_by_size(_: object, input: Iterable[str], attempt: int) -> int:
    """Doubled at every retry. Only for steps that fit nothing, since training amplifies rounding."""
    return min(MAX_THREADS, (1 + int(unpacked_mb(input) / MB_PER_THREAD)) * 2 ** (attempt - 1))


def sharing_threads(cores: Callable[[], int | None]) -> Callable[..., int]:
    """As `threads_by_size`, but with at most half of one machine's `cores`; None means a cluster.

    A step that is only partly parallel would otherwise wait for every core, and then idle them.
    On a retry it may have more.
    """

    def threads(wildcards: object, input: Iterable[str], attempt: int) -> int:
        most = max(1, own // 2) if (own := cores()) else MAX_THREADS
        return min(most * 2 ** (attempt - 1), threads_by_size(wildcards, input, attempt))

    return threads


def unpacked_mb(paths: Iterable[str]) -> float:
    """About how much memory files and folders fill once read; 0 for those not yet written."""
    files = (file for path in map(Path, paths) for file in (path, *path.rglob("*")))
    return (
        sum(_unpacked_bytes(file, file.stat().st_mtime_ns) for file in files if file.is_file())
        / 1e6
    )


@cache
def _unpacked_bytes(file: Path, modified: int) -> int:
    """Each resource of each job asks, so the answer is kept until the file is `modified`."""
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".pq"):
        try:
            shape = pyarrow.parquet.read_metadata(file)
        except pa.ArrowInvalid:
            return 0  # left half written by a killed job, and about to be replaced
        return 8 * shape.num_rows * shape.num_columns
    return file.stat().st_size * (_COMPRESSION_RATIO if suffix in _COMPRESSED else 1)
