"""Why a job failed, from the marks that it left in its log."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from cohortatlas.dag.job import DISK_FULL, FAILURE_MARK, PUBLIC_MARK, SUCCESS_MARK
from cohortatlas.dag.paths import LOGS

UNEXPLAINED = "It ended without saying why: it may have been killed for its memory or time."
_SLURM_STATES = {
    "CANCELLED": "was cancelled",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "ran out of memory",
    "TIMEOUT": "ran out of time",
}
_NEARLY_NO_BYTES = 2**20


def title_of(log: Path | str) -> str:
    """Name a job after its log, as in `falls: lay out fold 2`."""
    log = Path(log)
    return step_of(log) if log.parent == LOGS else f"{log.parent.name}: {step_of(log)}"


def step_of(log: Path) -> str:
    """Name a job's step, as in `lay out fold 2`."""
    return log.stem.replace("_", " ")


def cause_of(logs: Sequence[Path | str], message: str | None = None) -> str:
    """Return what the job said of its failure, or else what can be seen from outside."""
    if stated := _after(FAILURE_MARK, logs):
        return stated
    if shutil.disk_usage(".").free < _NEARLY_NO_BYTES:
        return DISK_FULL
    states = (cause for state, cause in _SLURM_STATES.items() if state in (message or ""))
    return next((f"Its SLURM job {cause}." for cause in states), message or UNEXPLAINED)


def public_cause_of(log: Path) -> str:
    """Return the cause in words that hold nothing from the data."""
    if not _after(FAILURE_MARK, [log]):
        return cause_of([log])
    stated = _after(PUBLIC_MARK, [log]).partition(FAILURE_MARK)[0].strip()
    return (
        stated or "It refused its input, for a reason that quotes the data; see the private page."
    )


def announcement(logs: Sequence[Path | str], message: str | None = None) -> str:
    """Word a job's failure for the console. Its own log is the first."""
    log = next((f"\n  Log: {log}" for log in logs if Path(log).is_file()), "")
    return f"\nFailed: {title_of(logs[0])}\n  {cause_of(logs, message)}{log}\n"


def blame(logs: Sequence[Path | str]) -> tuple[bool, bool]:
    """Rank jobs that ran together: first one that says why it failed, then one cut short."""
    return bool(_after(FAILURE_MARK, logs)), any(SUCCESS_MARK not in text for text in _texts(logs))


def _after(mark: str, logs: Sequence[Path | str]) -> str:
    return "".join(text.partition(mark)[2] for text in _texts(logs)).strip()


def _texts(logs: Sequence[Path | str]) -> list[str]:
    return [Path(log).read_text(errors="replace") for log in logs if Path(log).is_file()]
