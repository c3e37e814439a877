"""What every script does around its work: keep a log, and say in plain words why it failed."""

import errno
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from cohortatlas.dag.devices import hand_on_gpus
from cohortatlas.dag.memory import peak_mb
from cohortatlas.dag.paths import RESULTS
from cohortatlas.errors import InputError
from cohortatlas.methods import settings_class
from cohortatlas.pipeline.folders import SUBSET_MARK, close_private_folder
from cohortatlas.settings.shared import Analysis

FAILURE_MARK = "FAILED: "
PUBLIC_MARK = "FOR THE REPORT: "
SUCCESS_MARK = "Done in "
DISK_FULL = "The disk or your quota is full. Free some space."


@contextmanager
def job() -> Iterator[Any]:
    """Yield the script's Snakemake object, with all printing sent to the job's log."""
    step, started = sys.modules["__main__"].snakemake, time.process_time()
    try:
        close_private_folder(RESULTS)
        with Path(step.log[0]).open("w", buffering=1) as log:
            with redirect_stdout(log), redirect_stderr(log), _explained():
                yield step
                hand_on_gpus(step.input, step.output)
            seconds = time.process_time() - started
            print(f"{SUCCESS_MARK}{seconds:.1f} CPU seconds and {peak_mb():,} MB.", file=log)
    except OSError as error:
        sys.exit(_in_plain_words(error)[0])  # the log itself cannot be written


def analysis_of(step: Any) -> Analysis:
    """Return the settings of the analysis that a job belongs to."""
    entry = step.config["analyses"][step.wildcards.analysis.partition(SUBSET_MARK)[0]]
    return settings_class(entry["method"])(**entry)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError):
            traceback.print_exc()
        cause, public = _in_plain_words(error)
        print(f"{PUBLIC_MARK}{public}\n{FAILURE_MARK}{cause}")
        sys.exit(1)


def _in_plain_words(error: Exception) -> tuple[str, str]:
    """Return the cause for the user, and for the shared report, where it may quote no data."""
    # Libraries wrap a full disk in errors of their own, but keep the system's words.
    if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
        return DISK_FULL, DISK_FULL
    if isinstance(error, MemoryError):
        return "It ran out of memory.", "It ran out of memory."
    if isinstance(error, InputError):
        return str(error), error.public
    if isinstance(error, OSError):
        return str(error), f"A file could not be read or written: {error.strerror}."
    unexpected = f"An unexpected {type(error).__name__}, traced in the log"
    return f"{unexpected}: {error}", f"{unexpected}."
