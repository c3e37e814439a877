"""The rows of a table that meet its own `where`."""

from functools import cache

import numpy as np
import pandas as pd

from cohortatlas.cohort.conditions import holds_in_rows
from cohortatlas.cohort.table_specs import setting_for
from cohortatlas.errors import InputError
from cohortatlas.io.cells.columns import inferred_type
from cohortatlas.io.cells.dates import as_datetimes
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.cells.times import read_times
from cohortatlas.io.files.table import Table


def meets_where(table: Table) -> np.ndarray:
    """Return whether each row meets the table's `where`."""

    @cache
    def column(name: str) -> pd.Series:
        cells = table.column(name).distinct()
        kind = setting_for(cells.name, table.spec.types)
        if kind == "date" or (not kind and inferred_type(cells) == "date"):
            times = read_times(cells, table)
            is_dated = times.clock in ("calendar", "empty")
            return pd.Series(as_datetimes(times.days) if is_dated else times.days, name=name)
        if kind in (None, "number") and np.array_equal(looks_numeric(cells), cells.given):
            return pd.Series(cells.spread(read_numbers(cells, table)), name=name)
        return cells.as_text().in_rows().to_pandas().rename(name)

    try:
        return holds_in_rows(table.spec.where or "", column, strict=not table.is_new)
    except InputError as error:
        place = f"The `where` of {table.spec.path.name}: "
        raise InputError(f"{place}{error}", public=error.public and place + error.public) from None


def selected(table: Table) -> Table:
    """Return the table with only the rows that meet its `where`, noting whose the others were."""
    if not table.spec.where or not table.n_rows:
        return table
    is_chosen = meets_where(table)
    if not is_chosen.any() and not table.is_new:
        raise InputError(f"No row of {table.spec.path} meets its `where`.", public=True)
    roles = dict(table.spec)
    if link := roles.get("id") or roles.get("person"):
        others = np.flatnonzero(~is_chosen)
        table.unselected = table.unselected_people = read_ids(table, link).take(others)
        if roles.get("id") and roles.get("person"):
            table.unselected_people = read_ids(table, roles["person"]).take(others)
    table.n_unselected = int((~is_chosen).sum())
    table.keep(np.flatnonzero(is_chosen))
    for name in set(table.where_only) & set(table.names):
        table.release(name)
    return table
