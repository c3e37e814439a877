"""Writing a section's tables and summary, once for the report and once for the researcher."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cohortatlas.describe.findings import Findings
from cohortatlas.describe.glossary import Glossary
from cohortatlas.disclosure.findings import complete, disclose
from cohortatlas.disclosure.policy import Policy
from cohortatlas.report.files import write_summary, write_tables
from cohortatlas.storage import load, save


@dataclass(frozen=True)
class Copies:
    """Each reader's copy of a section's findings, without patient-level rows."""

    about: dict[str, Any]
    """The `method`, `cohort`, `device`, and whether the data are `simulated`."""
    people: int
    report: Findings
    private: Findings
    glossary: Glossary


def with_notices(findings: Findings, notices: dict[str, list[str]]) -> Findings:
    """Return the findings with `find_notices`' sentences around their own points on trust."""
    return replace(findings, trust=[*notices["first"], *findings.trust, *notices["last"]])


def write_copies(
    findings: Findings,
    about: dict[str, Any],
    people: int,
    policy: Policy,
    glossary: Glossary,
    folder: Path,
) -> None:
    """Disclose the findings of so many people, and write both copies into the folder."""
    exact = complete(findings)
    exact.private.clear()
    copies = Copies(
        about,
        people,
        glossary.annotated(disclose(findings, policy)),
        glossary.annotated(exact),
        glossary,
    )
    save(copies, folder)
    write_copy(copies.report, about, folder / "report")
    write_copy(copies.private, about, folder / "private")


def write_copy(findings: Findings, about: dict[str, Any], folder: Path) -> None:
    """Write `tables/*.csv` and summary.json."""
    write_tables(findings, folder / "tables", simulated=about["simulated"])
    write_summary(findings, about, folder / "summary.json")


def read_copies(folder: Path) -> Copies:
    """Load what `write_copies` wrote."""
    return load(Copies, folder)
