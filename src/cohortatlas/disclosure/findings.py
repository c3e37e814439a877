"""A reader's copy of an analysis's findings."""

from dataclasses import replace

from cohortatlas.describe.findings import Findings
from cohortatlas.disclosure.policy import EXACT, Policy
from cohortatlas.disclosure.tables import disclose_table
from cohortatlas.disclosure.wording import Wording


def disclose(findings: Findings, policy: Policy) -> Findings:
    """Return what the policy lets the report show. Patient-level rows are always dropped."""
    tables = [disclose_table(table, policy) for table in findings.tables]
    wording = Wording(policy, {table.name: table.rows for table in tables})
    return Findings(
        wording.text(findings.answer),
        list(map(wording.text, findings.trust)),
        wording.text(findings.methods),
        wording.value(findings.summary),
        [
            replace(
                table,
                caption=wording.text(table.caption),
                rows=wording.frame(table.rows).reset_index(drop=True),
            )
            for table in tables
        ],
        analysed=wording.text(findings.analysed),
    )


def complete(findings: Findings) -> Findings:
    """Return the researcher's copy, with nothing withheld or rounded."""
    wording = Wording(EXACT, {})
    private = {name: wording.frame(rows) for name, rows in findings.private.items()}
    return replace(disclose(findings, EXACT), private=private)
