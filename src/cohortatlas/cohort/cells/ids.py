"""Patients' ids: always text, so that 007 and 7 stay two people."""

import pyarrow.compute as pc

from cohortatlas.cohort.files.cells import Cells
from cohortatlas.cohort.files.table import Table

_ROUNDED = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d+$"


def read_ids(table: Table, name: str) -> Cells:
    """Distinct values. The table's `missing` does not apply: a patient may well be number 999."""
    ids = table.interpreted(table.raw(name).as_text(), declared=False)
    if any(pc.any(pc.match_substring(ids.values, mark)).as_py() for mark in ".,+"):
        if (is_rounded := ids.matches(_ROUNDED)).any():
            ids.refuse(
                is_rounded,
                "a spreadsheet has rounded the id to scientific notation. Export the column "
                "again as text.",
            )
        whole = pc.replace_substring_regex(ids.values, r"^(-?\d+)[.,]00?$", r"\1")
        return ids.with_values(whole).distinct()
    return ids.distinct() if ids.values.null_count > 1 else ids


def read_complete_ids(table: Table, name: str) -> Cells:
    ids = read_ids(table, name)
    if ids.values.null_count:
        ids.refuse(~ids.given, "the id is missing. Fill it in or remove the row.")
    return ids
