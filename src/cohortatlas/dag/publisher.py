"""What a run does to its results folder before the first job and after the last.

Jobs write only to work folders. Results are published from here, so that an analysis that fails
neither stops the report of the others nor costs an earlier result.
"""

import logging
import sys
import time
from pathlib import Path

from cohortatlas.dag import ctrl_c
from cohortatlas.dag.console import NEWS, clock
from cohortatlas.dag.failures import announcement, blame, cause_of, public_cause_of, step_of
from cohortatlas.dag.paths import DUE, LOGS, REPORT, RESULTS
from cohortatlas.dag.plan import Plan
from cohortatlas.dag.sources import digest_of, source_of
from cohortatlas.pipeline.folders import (
    SUBSET_MARK,
    close_private_files,
    close_private_folder,
    keep_out_of_git,
)
from cohortatlas.pipeline.ledger import PAGES, Ledger
from cohortatlas.pipeline.publishing import publish, staged_files
from cohortatlas.pipeline.staging import is_finished
from cohortatlas.report.outdated import flag_as_outdated
from cohortatlas.report.page import Failure


class Publisher:
    """Publishes one run of a config, named by `config`: its file, or `demo`."""

    def __init__(self, plan: Plan, config: str, logger: logging.Logger) -> None:
        self.plan, self.config, self.logger = plan, config, logger
        self.started = time.monotonic()
        self._logs_before: dict[Path, int] = {}

    def due(self) -> list[Path]:
        """Return a target that makes Snakemake run, and so publish, if the results are not current."""
        ledger = Ledger(RESULTS)
        if ledger.fingerprint == self._fingerprint() and all(map(ledger.is_intact, ledger.files)):
            return []
        DUE.unlink(missing_ok=True)
        return [DUE]

    def unfinished(self) -> list[str]:
        """Return the analyses that have jobs left to run."""
        finished = self._finished()
        return [name for name in self.plan.config.analyses if name not in finished]

    def start(self) -> None:
        """Close the folders that will hold patient data, and flag pages that are now out of date."""
        close_private_folder(RESULTS)
        # An error in a log may quote a cell.
        for folder in (LOGS, Path(".snakemake")):
            keep_out_of_git(folder)
        self._logs_before = _log_times()
        ledger = Ledger(RESULTS)
        if outdated := self._outdated(ledger):
            # So that they do not pass for current, even if this run is killed.
            flag_as_outdated(RESULTS, outdated)
            ledger.fingerprint = ""
            ledger.save()

    def finish(self, *, succeeded: bool) -> None:
        """Publish the analyses that finished, and say which did not and why."""
        is_whole_run = DUE.exists() and not ctrl_c.was_pressed()
        DUE.unlink(missing_ok=True)
        analyses = self.plan.config.analyses
        ledger = Ledger(RESULTS, (file for own in analyses.values() for file in own.files()))
        broken = [log for log, at in _log_times().items() if at != self._logs_before.get(log)]
        broken = sorted((log for log in broken if any(blame([log]))), key=lambda log: blame([log]))
        # The jobs that Ctrl-C cut short are not failures.
        broken = [] if ctrl_c.was_pressed() else broken
        for log in broken:
            self._say(announcement([log]))
        finished = self._finished()
        failures = {name: self._failure(name, broken) for name in analyses if name not in finished}
        if failures and not (broken or is_whole_run) and ledger.files.keys() - {PAGES}:
            close_private_files(RESULTS)
            self._say("Stopped early. The earlier results stay until the next run finishes.")
            return
        if failures and not self._has_news(ledger, finished):
            close_private_files(RESULTS)
            self._say("Stopped. The earlier results are untouched, and are not this config's.")
            return
        flag_as_outdated(RESULTS, [])
        ledger.config, ledger.fingerprint = self.config, ""
        publish(ledger, finished, failures)
        if not failures:
            ledger.fingerprint = self._fingerprint()
            ledger.save()
            close_private_files(RESULTS)
        if ledger.kept_in:
            self._say(f"What was replaced or withdrawn is kept in {ledger.kept_in}.")
        news = f"Done in {clock(self.started)}."
        if failures or not succeeded:
            unfinished = f"Not finished: {', '.join(failures)}. " * bool(failures)
            news = f"{unfinished}Finished steps are kept, so the next run goes on from here."
        self._say(f"{news} The report is at {(REPORT / 'index.html').resolve()}")
        if failures and succeeded and is_whole_run:
            sys.exit("The work folders are not of this config and data. Run again with --forceall.")

    def _finished(self) -> list[str]:
        names = self.plan.config.analyses
        return [name for name in names if is_finished(RESULTS, name, self.plan.fingerprint(name))]

    def _outdated(self, ledger: Ledger) -> list[str]:
        """Return this config's published analyses whose settings, data or code have changed."""
        if ledger.config not in (self.config, ""):
            return []
        return [name for name in self.unfinished() if name in ledger.files]

    def _has_news(self, ledger: Ledger, finished: list[str]) -> bool:
        """Return whether a run that failed has reason to change what is published."""
        if not ledger.files or self._outdated(ledger):
            return True
        is_own_report = ledger.config == self.config and (
            finished or ledger.files.keys() == {PAGES}
        )
        is_new = (not ledger.holds(name, staged_files(RESULTS, name)) for name in finished)
        return bool(is_own_report) or any(is_new)

    def _failure(self, name: str, broken: list[Path]) -> Failure:
        analysis = self.plan.analysis(name)
        cohorts = [LOGS / "_cohorts" / own for own in (analysis.cohort, *analysis.validate_on)]
        for log in reversed(broken):
            is_own = log.parent.parent == LOGS and log.parent.name.partition(SUBSET_MARK)[0] == name
            if is_own or log.parent in cohorts:
                return Failure(step_of(log), public_cause_of(log), cause_of([log]))
        return Failure("", *["The run stopped before it was finished."] * 2)

    def _fingerprint(self) -> str:
        analyses = [(name, self.plan.fingerprint(name)) for name in self.plan.config.analyses]
        return digest_of([self.config, analyses, source_of(None, publish.__module__)])

    def _say(self, text: str) -> None:
        self.logger.info(text, extra={NEWS: True})


def _log_times() -> dict[Path, int]:
    return {log: log.stat().st_mtime_ns for log in LOGS.rglob("*.log")}
