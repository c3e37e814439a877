"""Writing CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(
    rows: pd.DataFrame, path: Path | str, *, simulated: bool = False, append: bool = False
) -> None:
    """Write a CSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    rows = rows.assign(data="simulated") if simulated else rows.copy()
    for column in rows.select_dtypes(exclude=["number", "bool"]):
        if any(_inert(cell) is not cell for cell in rows[column].unique()):
            rows[column] = rows[column].map(_inert, na_action="ignore")
    rows.rename(columns=_inert).to_csv(
        path, mode="a" if append else "w", header=not append, index=False, float_format="%.10g"
    )


def read_csv(path: Path | str, text: Sequence[str]) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns named in `text` get back their exact words."""
    rows = pd.read_csv(path, converters=dict.fromkeys(text, _restored))
    return rows.rename(columns=_restored)


def _restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _inert(cell: object) -> object:
    is_risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell
