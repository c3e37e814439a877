"""Patients' ids: always text, so that 007 and 7 stay two people."""

import pyarrow.compute as pc

from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table, is_alphanumeric

_ROUNDED = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d+$"


def read_ids(table: Table, name: str) -> Cells:
    """Read a column of ids as text. `missing` does not apply: a patient may be number 999."""
    cells = table.raw(name)
    ids = table.interpreted(cells if cells.is_text else cells.as_text(), declared=False)
    has_marks = (pc.any(pc.match_substring(ids.values, mark)).as_py() for mark in ".,+")
    if not is_alphanumeric(ids.values) and any(has_marks):
        ids = ids.distinct()
        if (is_rounded := ids.matches(_ROUNDED)).any():
            ids.refuse(
                is_rounded,
                "a spreadsheet has rounded the id to scientific notation. Export the column "
                "again as text.",
            )
        whole = pc.replace_substring_regex(ids.values, r"^(-?\d+)[.,]00?$", r"\1")
        return ids.with_values(whole)
    return ids


def read_complete_ids(table: Table, name: str) -> Cells:
    """Read a column of ids, refusing a row without one."""
    ids = read_ids(table, name).distinct()
    if ids.values.null_count:
        ids.refuse(~ids.given, "the id is missing. Fill it in or remove the row.")
    return ids
