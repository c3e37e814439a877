"""What every script does around its work: log, explain failures, keep private files private."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from cohortatlas.dag.paths import PRIVATE
from cohortatlas.errors import InputError

FAILURE_MARK = "FAILED: "


@contextmanager
def job() -> Iterator[Any]:
    """Yield the script's Snakemake object, with all printing sent to the job's log."""
    snakemake = sys.modules["__main__"].snakemake
    PRIVATE.mkdir(parents=True, exist_ok=True)
    PRIVATE.chmod(0o700)
    with Path(snakemake.log[0]).open("w") as log, redirect_stdout(log), redirect_stderr(log):
        try:
            yield snakemake
        except (InputError, OSError, MemoryError) as error:
            print(f"{FAILURE_MARK}{str(error) or 'Out of memory.'}")
            sys.exit(1)
        except Exception as error:
            traceback.print_exc()
            print(f"{FAILURE_MARK}An unexpected {type(error).__name__}, traced in the log: {error}")
            sys.exit(1)
    for output in map(Path, snakemake.output):
        if output.is_relative_to(PRIVATE):
            for path in (output, *output.rglob("*"), *output.parents[:-2]):
                path.chmod(path.stat().st_mode & 0o700)


def failures(logs: Path, since: float) -> Iterator[str]:
    """The cause of each job that failed in this run, wherever it ran."""
    for log in sorted(logs.rglob("*.log")):
        if log.stat().st_mtime >= since:
            _, failed, cause = log.read_text(errors="replace").partition(FAILURE_MARK)
            if failed:
                yield f"{cause.strip()}\n  (from {log})"
