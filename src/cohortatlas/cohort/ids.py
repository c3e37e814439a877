"""Patients' ids: always text, so that 007 and 7 stay two people."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.columns import as_text
from cohortatlas.cohort.spec import TableSpec
from cohortatlas.errors import InputError


def read_ids(cells: pa.ChunkedArray, name: str, spec: TableSpec) -> pd.Series:
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.int64())
    text = as_text(cells, spec)
    problems = {
        "the id is missing. Fill it in or remove the row": pc.is_null(text),
        "a spreadsheet has rounded the id to scientific notation. Export the column again as text": (
            pc.match_substring_regex(text, r"^\d(\.\d+)?[eE]\+\d+$")
        ),
    }
    for problem, rows in problems.items():
        if (row := pc.index(rows, True).as_py()) >= 0:
            raise InputError(
                f"{spec.path}, column '{name}', row {row + 1} below the header: {problem}."
            )
    return pc.replace_substring_regex(text, r"^(\d+)\.0+$", r"\1").to_pandas()
