"""Holding back all training until the data have been read and checked."""

from collections.abc import Collection
from typing import Any

DATA_PRIORITY = 100


def data_first(scheduler: Any) -> None:
    """While a job of DATA_PRIORITY is ready or running, let no other job start.

    Priority alone would leave idle cores to training. An input would tie every analysis to every
    cohort, and an `ancient` one makes Snakemake overlook changed settings further down.
    """
    select = scheduler.job_selector

    def select_data_first(ready: Collection[Any]) -> Collection[Any]:
        data = {job for job in ready if job.priority >= DATA_PRIORITY}
        if data:
            return select(data)
        is_reading = any(job.priority >= DATA_PRIORITY for job in scheduler.running)
        return [] if is_reading else select(ready)

    scheduler.job_selector = select_data_first
