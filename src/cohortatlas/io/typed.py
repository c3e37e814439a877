"""What someone types, read as a cell of a new patient's file would be."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from cohortatlas.cohort.code_systems import system_named
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import EventsSpec, TableSpec
from cohortatlas.cohort.terms.grouper import GROUPS
from cohortatlas.errors import InputError
from cohortatlas.io.cells.habits import at_limits
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.files.cells import Cells, Origin
from cohortatlas.io.files.table import Table
from cohortatlas.io.tables.code_cells import read_code_cells
from cohortatlas.io.tables.events import levelled_entry

_NO_FILE = Path("typed")
_QUOTED_OR_LISTED = r"""'[^']*'|"[^"]*"|`[^`]*`|\bin\s*[\[(][^\])]*"""
_WITH_COMMA = re.compile(rf"{_QUOTED_OR_LISTED}|(?<![\w.])(?P<number>\d+(?:,\d+)+(?:\.\d+)?)")


class _OneCell(Table):
    """A table that holds one cell, and has no file."""

    is_new = True

    def __init__(self, text: str, column: str, spec: TableSpec) -> None:
        origin = Origin(_NO_FILE, 1, np.zeros(0, int))
        self._cells = {column: Cells(column, pa.chunked_array([[text.strip()]]), None, origin)}
        self.spec, self.names, self.n_rows, self.rows = spec, [column], 1, None
        self.separator, self.inferred, self.changes = ",", {}, []


def typed_number(text: str, column: str = "", cohort: CohortSpec | None = None) -> float:
    """Return the number in the text, or NaN if that is blank or says that there is no value.

    The cohort's `missing` and `recode` apply. Either decimal mark will do, whichever its files had.
    """
    if not text.strip():
        return np.nan
    own = (t for t in (cohort.tables() if cohort else ()) if matching([column], t.types))
    spec = next(own, TableSpec(path=_NO_FILE)).model_copy(update={"decimal": None})
    table = _OneCell(text, column, spec)
    cells = table.column(column)
    cells = at_limits(cells, table) or cells
    try:
        return float(cells.spread(read_numbers(cells, table))[0])
    except InputError:
        if "," in text and looks_numeric(cells).all():
            either = f"{text.replace(',', '')} or {text.replace(',', '.')}"
            raise InputError(f"'{text}' can be read in two ways. Write {either}.") from None
        raise InputError(f"Write a number, such as 37.5 or 37,5, and not '{text}'.") from None


def typed_condition(text: str) -> str:
    """Return a condition with its numbers' commas read as in a field. In a list they part items."""
    return _WITH_COMMA.sub(lambda own: str(typed_number(own[0])) if own["number"] else own[0], text)


def typed_codes(text: str, cohort: CohortSpec, systems: Collection[str]) -> Iterator[list[str]]:
    """Yield the keys that the text would give in each table of events, cut or grouped as there.

    Where a table's rows name their system, the text is read in each of `systems`.
    """
    for spec in (table for table in cohort.events if not table.flags_only):
        for system in _systems_of(spec, systems):
            update = {"code": ["cell"], "system": system, "system_column": None, "date": None}
            own = spec.model_copy(update=update | {"id": "id", "person": None})
            try:
                cells = read_code_cells(_OneCell(text, "cell", own), own, cohort.not_codes)
            except InputError:
                continue
            if cells.entries and not cells.malformed:
                keys = (":".join(levelled_entry(entry, spec)) for entry in cells.entries)
                yield list(dict.fromkeys(keys))


def _systems_of(spec: EventsSpec, known: Collection[str]) -> list[str]:
    if not spec.system_column:
        return [spec.system]
    # Grouping leaves no trace of the systems that the codes were in.
    grouped = (spec.systems.values() or ("icd9cm", "icd10cm")) if spec.grouper else ()
    return sorted({*known, *map(system_named, grouped)} - {GROUPS})
