"""Garbage collection in a process that is ours: a command, a Snakemake run or a worker."""

import atexit
import gc
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def collect_garbage_rarely() -> None:
    """Spare the process most collections, since a full one walks every library's objects."""
    gc.set_threshold(50_000, 20)
    atexit.register(gc.freeze)  # or Python would search all its libraries once more, as it ends


def collecting(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and collect garbage after each.

    A saved figure holds its pixels, often 100 MB, in reference cycles.
    """
    for item in items:
        yield item
        gc.collect()
