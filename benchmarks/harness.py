"""Timing a function in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timing:
    cpu_seconds: float
    wall_seconds: float
    peak_gb: float
    result: Any


@dataclass(frozen=True)
class Comparison:
    """One line of the output. Times are CPU seconds, unless `task` says otherwise."""

    task: str
    ours: float
    stock: float | None = None
    extrapolated: bool = False
    """Whether the stock time is scaled up from a timed part."""
    ours_gb: float | None = None
    stock_gb: float | None = None
    quality: str = ""
    """The same figure of merit for both, such as `test ARI 0.98 vs 0.87`."""


def measure(function: Callable[..., Any], *arguments: Any) -> Timing:
    """Processes that the function starts and waits for are counted too."""
    # A spawned process would start with this one's peak memory on its record.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_timed, function, arguments).result()


def _timed(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Timing:
    cpu, wall = _usage()[0], time.perf_counter()
    result = function(*arguments)
    cpu_after, peak_gb = _usage()
    return Timing(cpu_after - cpu, time.perf_counter() - wall, peak_gb, result)


def _usage() -> tuple[float, float]:
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(u.ru_utime + u.ru_stime for u in usages), max(u.ru_maxrss for u in usages) / 2**20
