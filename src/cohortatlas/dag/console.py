"""A Snakemake logger plugin that shows only progress and failures.

Snakemake's whole account still goes to its log, in .snakemake/log.
"""

import logging
import shutil
import sys
import time
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from cohortatlas.dag import ctrl_c
from cohortatlas.dag.failures import announcement, blame, title_of
from cohortatlas.dag.paths import REPORT

NEWS = "is_news"
"""An attribute of the records that the Snakefile logs for users to read."""
_OF_EACH_JOB = (LogEvent.JOB_INFO, LogEvent.GROUP_INFO, LogEvent.SHELLCMD)


class Console(LogHandlerBase):
    """Follows the events of a run. A dry or verbose run is shown as Snakemake words it."""

    writes_to_stream = has_filter = True
    writes_to_file = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.is_brief = not (self.common_settings.dryrun or self.common_settings.verbose)
        self.is_executing = self.has_failed = False
        self.started, self.done, self.total = time.monotonic(), 0, 0
        self.running: dict[int, str] = {}
        self.tried: set[int] = set()
        self.last_said: list[str] = []

    def emit(self, record: Any) -> None:
        """Follow one of Snakemake's records, and show it if a user needs it."""
        event = getattr(record, "event", None)
        if self.is_brief:
            self._follow(event, record)
        if getattr(record, NEWS, False):
            if record.getMessage() not in self.last_said:
                self._say(record.getMessage())
        elif self._is_shown(event, record) and (text := self.format(record)):
            self._say(text)
        self.has_failed |= record.levelno >= logging.ERROR

    def close(self) -> None:
        """Say where the report is, if the run found nothing to do."""
        if self.is_executing and not (self.total or self.has_failed):
            self._say(
                f"Everything is up to date. The report is at {(REPORT / 'index.html').resolve()}"
            )
        self.is_executing = False
        super().close()

    def _is_shown(self, event: LogEvent | None, record: Any) -> bool:
        if not self.is_brief:
            if event in _OF_EACH_JOB:
                return not {"all", "rules"} & set(map(str, self.common_settings.quiet or ()))
            return event is not LogEvent.DEBUG_DAG or self.common_settings.debug_dag
        if record.levelno < logging.WARNING:
            return False
        # A failed job is told in our words, in place of Snakemake's traceback and its repeats.
        is_of_a_job = event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR) or (
            self.running and getattr(record, "exception", "") == "RuleException"
        )
        is_ending = (self.has_failed and self.tried) or ctrl_c.was_pressed()
        is_aftermath = is_ending and record.levelno >= logging.ERROR
        return not (is_of_a_job or is_aftermath)

    def _follow(self, event: LogEvent | None, record: Any) -> None:
        match event:
            case LogEvent.WORKFLOW_STARTED:
                self.is_executing = True
            case LogEvent.RUN_INFO:
                self.total = getattr(record, "stats", {}).get("total", self.total)
            case LogEvent.PROGRESS:
                self.done, self.total = record.done, record.total
                self._show_progress()
            case LogEvent.JOB_INFO if record.log:
                again = " (again)" * (record.jobid in self.tried)
                self.running[record.jobid] = title_of(record.log[0]) + again
                self.tried.add(record.jobid)
                self._show_progress(started=self.running[record.jobid])
            case LogEvent.JOB_FINISHED:
                self.running.pop(record.job_id, None)
            case LogEvent.JOB_ERROR if not record.indent:
                self._fail(record.jobid, record.log, record.rule_msg)
            case LogEvent.GROUP_ERROR:
                job = max(record.job_error_info, key=lambda job: blame(job["log"]))
                for member in record.job_error_info:
                    if member is not job:
                        self.running.pop(member["jobid"], None)
                self._fail(job["jobid"], [*job["log"], *record.aux_logs], None)

    def _fail(self, job: int, logs: list[str], message: str | None) -> None:
        # Snakemake repeats its errors at the end, when the job is no longer running.
        if self.running.pop(job, None) and not ctrl_c.was_pressed():
            self._say(announcement(logs, message))

    def _show_progress(self, started: str = "") -> None:
        count = f"{clock(self.started):>5}  {self.done:>{len(str(self.total))}}/{self.total} done"
        if sys.stderr.isatty():
            line = f"{count}  {'; '.join(self.running.values())}"
            self._clear_line()
            width = shutil.get_terminal_size().columns - 1
            print(line[:width], end="", file=sys.stderr, flush=True)
        elif started:
            print(f"{count}  {started}", file=sys.stderr, flush=True)
            self.last_said.clear()

    def _say(self, text: str) -> None:
        self._clear_line()
        print(text, file=sys.stderr if self.is_brief else sys.stdout, flush=True)
        self.last_said.append(text)

    def _clear_line(self) -> None:
        if self.is_brief and sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def clock(started: float) -> str:
    """Word the time since a reading of `time.monotonic`, as in `2:05`."""
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    return f"{minutes}:{seconds:02}"
