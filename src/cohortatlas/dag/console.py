"""What a run shows. Snakemake's whole account still goes to its log, in .snakemake/log."""

import logging
import re
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.settings.types import OutputSettings
from snakemake_interface_logger_plugins.common import LogEvent

from cohortatlas.dag.job import DISK_FULL, FAILURE_MARK, SUCCESS_MARK
from cohortatlas.dag.paths import REPORT

# What Snakemake says around every failure: its own traceback, and that something failed.
_TRACEBACK = re.compile(r"RuleException:\nCalledProcessError")
_CHATTER = re.compile(
    r"Assuming unrestricted|Exiting because a job|WorkflowError:\nAt least one job|Complete log"
)
_SLURM_STATUS = re.compile(r"SLURM-job '(\w+)' failed.*?status is: '(\w+)'")
_SLURM_CAUSES = {
    "CANCELLED": "was cancelled",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "ran out of memory",
    "TIMEOUT": "ran out of time",
}
_NEARLY_NO_BYTES = 2**20


class Console(logging.Handler):
    """Stands in for Snakemake's handler. If `brief`, it shows only progress and failures."""

    def __init__(self, logger: logging.Logger, settings: OutputSettings, *, brief: bool) -> None:
        super().__init__()
        self.stock = [h for h in logger.handlers if h.name == "DefaultStreamHandler"]
        logger.handlers = [self, *(h for h in logger.handlers if h not in self.stock)]
        self.brief = brief and not (settings.dryrun or settings.verbose)
        self.executing = False
        self.started, self.done, self.total = time.monotonic(), 0, 0
        self.running: dict[int, str] = {}
        self.failures: dict[int, str] = {}
        self.last_said: list[str] = []

    def emit(self, record: Any) -> None:
        event, text = getattr(record, "event", None), record.getMessage()
        self._follow(event, record)
        if self.brief and text.startswith(NOTHING_TO_BE_DONE_MSG):
            self.succeeded("Everything is up to date.")
        elif self.brief and text.startswith("Trying to restart job"):
            self.say("Trying it again.")
        elif not self._is_noise(event, text, record.levelno):
            self._clear_line()
            for handler in self.stock:
                handler.handle(record)

    def succeeded(self, news: str = "") -> None:
        news = news or f"Done in {self._elapsed()}."
        page = (REPORT / "index.html").resolve()
        self.say(f"{news} The report is at {page}" if page.exists() else news)

    def failed(self) -> None:
        for failure in self.failures.values():
            if failure not in self.last_said:
                self.say(failure)
        self.say("Stopped. Finished steps are kept, so the next run goes on from here.")

    def say(self, text: str) -> None:
        self._clear_line()
        print(text, file=sys.stderr, flush=True)
        self.last_said.append(text)

    def _is_noise(self, event: LogEvent | None, text: str, level: int) -> bool:
        if _TRACEBACK.match(text):
            return True
        is_about_jobs = self.executing and (
            level < logging.WARNING or event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
        )
        return self.brief and (is_about_jobs or bool(_CHATTER.match(text)))

    def _follow(self, event: LogEvent | None, record: Any) -> None:
        match event:
            case LogEvent.WORKFLOW_STARTED:
                self.executing = True
            case LogEvent.RUN_INFO:
                self.total = getattr(record, "stats", {}).get("total", self.total)
            case LogEvent.PROGRESS:
                self.done, self.total = record.done, record.total
                self._show_progress()
            case LogEvent.JOB_INFO if record.log:
                self.running[record.jobid] = title(record.rule_name, record.wildcards)
                self._show_progress(started=self.running[record.jobid])
            case LogEvent.JOB_FINISHED:
                self.running.pop(record.job_id, None)
                self.failures.pop(record.job_id, None)
            case LogEvent.JOB_ERROR if not record.indent:
                self._fail(record.jobid, cause_of(record.log, record.rule_msg), record.log)
            case LogEvent.GROUP_ERROR:
                job = max(record.job_error_info, key=lambda job: blame(job["log"]))
                logs = [*job["log"], *record.aux_logs]
                self._fail(job["jobid"], cause_of(logs, None), logs)

    def _fail(self, job: int, cause: str, logs: Sequence[str]) -> None:
        if job not in self.running:
            return  # Snakemake repeats its errors at the end
        log = next((f"\n  Log: {log}" for log in logs if Path(log).is_file()), "")
        self.failures[job] = f"\nFailed: {self.running.pop(job)}\n  {cause}{log}\n"
        if self.brief:
            self.say(self.failures[job])

    def _show_progress(self, started: str = "") -> None:
        if not self.brief:
            return
        count = f"{self._elapsed():>5}  {self.done:>{len(str(self.total))}}/{self.total} done"
        if sys.stderr.isatty():
            line = f"{count}  {'; '.join(self.running.values())}"
            self._clear_line()
            print(
                line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True
            )
        elif started:
            print(f"{count}  {started}", file=sys.stderr, flush=True)
            self.last_said.clear()

    def _clear_line(self) -> None:
        if self.brief and sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _elapsed(self) -> str:
        minutes, seconds = divmod(round(time.monotonic() - self.started), 60)
        return f"{minutes}:{seconds:02}"


def title(rule: str, wildcards: dict[str, str]) -> str:
    """Such as `falls: lay out fold 2`."""
    parts = dict(wildcards)
    owner = parts.pop("analysis", None) or parts.pop("cohort", None)
    step = " ".join([rule.replace("_", " "), *parts.values()])
    return f"{owner}: {step}" if owner else step


def cause_of(logs: Sequence[str], message: str | None) -> str:
    """What the job said of its failure, or else what can be seen from outside."""
    if stated := _stated(logs):
        return stated
    if shutil.disk_usage(".").free < _NEARLY_NO_BYTES:
        return DISK_FULL
    if message and (status := _SLURM_STATUS.search(message)):
        return f"SLURM job {status[1]} {_SLURM_CAUSES.get(status[2], 'ended without saying why')}."
    return message or "It ended without saying why: it may have been killed for its memory or time."


def blame(logs: Sequence[str]) -> tuple[bool, bool]:
    """Highest for the member of a group that says why it failed, then for one cut short."""
    return bool(_stated(logs)), any(SUCCESS_MARK not in text for text in _texts(logs))


def _stated(logs: Sequence[str]) -> str:
    return "".join(text.partition(FAILURE_MARK)[2] for text in _texts(logs)).strip()


def _texts(logs: Sequence[str]) -> list[str]:
    return [Path(log).read_text(errors="replace") for log in logs if Path(log).is_file()]
