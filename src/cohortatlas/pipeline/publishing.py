"""Publishing finished analyses, and the pages over them, to a results folder."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from cohortatlas.methods.declaration import MODEL
from cohortatlas.pipeline.folders import AUDIENCES, FINISHED, close_private_files, work_folder
from cohortatlas.pipeline.ledger import PAGES, Ledger
from cohortatlas.pipeline.staging import FILES, Finished
from cohortatlas.report.page import Failure, Site, write_pages
from cohortatlas.storage import load


def staged_files(results: Path, name: str) -> Path:
    """Return the folder of a finished analysis's files."""
    return work_folder(results, name) / FINISHED / FILES


def publish(ledger: Ledger, finished: Sequence[str], failures: Mapping[str, Failure]) -> None:
    """Make the results folder show these analyses and failures, and no others."""
    results = ledger.results
    analyses = [load(Finished, work_folder(results, name) / FINISHED) for name in finished]
    with tempfile.TemporaryDirectory(dir=results / "private", prefix=".pages") as pages:
        for audience in AUDIENCES:
            site = _site(analyses, audience, failures, Path(ledger.config).name)
            write_pages(site, Path(pages, audience))
        for name in finished:
            ledger.replace(name, staged_files(results, name))
        for name in ledger.files.keys() - {*finished, PAGES}:
            if name in failures:
                ledger.withdraw(name)
            else:
                # It left the config, but its model may be in use, and is no answer to this config.
                ledger.withdraw(name, spare=lambda path: path.parent.name == MODEL)
        ledger.replace(PAGES, Path(pages))
    ledger.save()
    close_private_files(results)


def _site(
    analyses: list[Finished], audience: str, failures: Mapping[str, Failure], config: str
) -> Site:
    return Site(
        private=audience == "private",
        sections=[section for analysis in analyses for section in analysis.sections[audience]],
        cohorts=list({a.data[audience].name: a.data[audience] for a in analyses}.values()),
        failures=dict(failures),
        disclosure=list(dict.fromkeys(analysis.policy.in_words() for analysis in analyses)),
        config=config,
        seeds=sorted({analysis.seed for analysis in analyses}),
        checksums={file: digest for a in analyses for file, digest in a.checksums.items()},
    )
