"""Writing findings as CSV and JSON."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from cohortatlas.describe.findings import Findings

_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(
    rows: pd.DataFrame, path: Path | str, *, simulated: bool = False, append: bool = False
) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    rows = rows.assign(data="simulated") if simulated else rows.copy()
    for column in rows.select_dtypes(exclude=["number", "bool"]):
        rows[column] = rows[column].map(_inert, na_action="ignore")
    rows.rename(columns=_inert).to_csv(
        path, mode="a" if append else "w", header=not append, index=False, float_format="%.10g"
    )


def _inert(cell: object) -> object:
    is_risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def write_tables(findings: Findings, folder: Path | str, *, simulated: bool) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for table in findings.tables:
        write_csv(table.rows, Path(folder, f"{table.name}.csv"), simulated=simulated)


def write_summary(findings: Findings, about: dict[str, Any], path: Path | str) -> None:
    summary = {**about, "answer": findings.answer, **findings.summary, "trust": findings.trust}
    # NaN is not JSON; a number that could not be estimated is null.
    strict = json.loads(json.dumps(summary), parse_constant=lambda _: None)
    Path(path).write_text(json.dumps(strict, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
