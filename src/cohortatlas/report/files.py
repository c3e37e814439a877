"""Writing findings as CSV and JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cohortatlas.describe.findings import Findings, printed
from cohortatlas.io.write import write_csv


def write_tables(findings: Findings, folder: Path | str, *, simulated: bool) -> None:
    """Write each table as a CSV file named after it."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for table in findings.tables:
        write_csv(printed(table.rows), Path(folder, f"{table.name}.csv"), simulated=simulated)


def write_summary(findings: Findings, about: dict[str, Any], path: Path | str) -> None:
    """Write summary.json."""
    text = json.dumps(summary_of(findings, about), indent=2, ensure_ascii=False)
    Path(path).write_text(text + "\n", encoding="utf-8")


def summary_of(findings: Findings, about: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of summary.json. A number that could not be estimated is None."""
    summary = {**about, "answer": findings.answer, "analysed": findings.analysed}
    summary |= {**findings.summary, "trust": findings.trust}
    return json.loads(json.dumps(summary, default=np.generic.item), parse_constant=lambda _: None)
