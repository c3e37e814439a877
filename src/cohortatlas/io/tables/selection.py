"""The rows of a table that meet its own `where`."""

import re
from copy import copy
from functools import cache

import numpy as np
import pandas as pd

from cohortatlas.cohort.conditions import holds_in_rows
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.table_specs import setting_for
from cohortatlas.errors import InputError
from cohortatlas.io.cells.columns import inferred_type, typed
from cohortatlas.io.cells.dates import as_datetimes
from cohortatlas.io.cells.habits import without_unit
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.cells.times import read_times
from cohortatlas.io.files.cells import Cells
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
        return _as_read(cells, table).rename(name)

    try:
        return holds_in_rows(table.spec.where or "", column, strict=not table.is_new)
    except InputError as error:
        place = f"The `where` of {table.spec.path.name}: "
        raise InputError(f"{place}{error}", public=error.public and place + error.public) from None


def _as_read(cells: Cells, table: Table) -> pd.Series:
    """Return a column as flags will see it, so that a condition means the same in both places."""
    spec, name = table.spec, cells.name
    is_sex = key(dict(spec).get("sex") or "") == key(name) and cells.is_text
    is_ruled = is_sex or any(setting_for(name, s) for s in (spec.yes_no, spec.order, table.orders))
    kind = setting_for(name, spec.types) or inferred_type(without_unit(cells))
    if not is_ruled and kind != "number":
        return cells.as_text().in_rows().to_pandas()
    is_plain = np.array_equal(looks_numeric(cells), cells.given)
    if not is_ruled and is_plain and matching(spec.roles(), [name]):
        # Among ids, codes and times, 999 does not mean that there is no value.
        return pd.Series(cells.spread(read_numbers(cells, table)))
    # Changed cells are noted later, among the rows that are kept.
    trial = copy(table)
    trial.by_column, trial.faults, trial.strays, trial.changes = {}, {}, {}, []
    if not is_ruled:
        # 999 is a real value if the condition names it.
        real = [*spec.not_missing, *re.findall(r"-?[\d.]+", spec.where or "")]
        trial.spec = spec.model_copy(update={"types": {name: "number"}, "not_missing": real})
    try:
        column = typed(cells, trial)
    except InputError:
        if is_ruled or is_plain:
            raise
        return cells.as_text().in_rows().to_pandas()
    for setting, entries in trial.by_column.items():
        table.infer(setting, name, entries[name])
    if recode := trial.by_column.get("recode"):
        # Among the rows that are kept, another spelling may be the commonest.
        table.spec = spec.model_copy(update={"recode": spec.recode | recode})
    return column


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
