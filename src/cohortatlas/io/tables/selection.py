"""The rows of a table that meet its own `where`."""

import ast
import re
from contextlib import suppress
from copy import copy
from functools import cache

import numpy as np
import pandas as pd

from cohortatlas.cohort.conditions import holds_in_rows
from cohortatlas.cohort.names import key, matching, words_in
from cohortatlas.cohort.table_specs import JoinSpec, PatientsSpec, setting_for
from cohortatlas.cohort.values import YES_NO
from cohortatlas.errors import InputError
from cohortatlas.io.cells.ages import read_ages
from cohortatlas.io.cells.columns import inferred_type, typed, without_signs
from cohortatlas.io.cells.habits import tick_of
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.cells.times import may_be_serial_dates, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import STRANDED, UNDECIDED
from cohortatlas.settings.expressions import parse

REDCAP_REPEAT = re.compile("(redcap )?repeat (instrument|instance)")


def meets_where(table: Table) -> np.ndarray:
    """Return whether each row meets the table's `where`."""
    return _judged(table)[0]


def _judged(table: Table) -> tuple[np.ndarray, np.ndarray]:
    @cache
    def column(name: str) -> pd.Series:
        return _as_read(table.column(name).distinct(), table).rename(name)

    try:
        return holds_in_rows(table.spec.where or "", column, not table.is_new, table.spec.edition)
    except InputError as error:
        place = f"The `where` of {table.spec.path.name}: "
        raise InputError(f"{place}{error}", public=error.public and place + error.public) from None


def _as_read(cells: Cells, table: Table) -> pd.Series:
    """Return a column as flags will see it, so that a condition means the same in both places.

    A condition may also speak of a cell as it is written: `band == '40-49'`, `missing(tick)`.
    """
    spec, name = table.spec, cells.name
    # Changed cells are noted later, among the rows that are kept.
    trial = copy(table)
    trial.by_column, trial.faults, trial.strays, trial.changes = {}, {}, {}, []
    declared = setting_for(name, spec.types)
    is_plain = np.array_equal(looks_numeric(cells), cells.given)
    compared = _compared_with(name, spec.where or "") if spec.edition > 2 else set()
    if declared == "date" and is_plain and compared & {int, float}:
        return pd.Series(cells.spread(read_numbers(cells, trial)))
    if (declared or inferred_type(cells)) == "date":
        return read_times(cells, trial).as_series()
    role = next((r for r in ("age", "sex") if key(getattr(spec, r, None) or "") == key(name)), None)
    is_ruled = role == "sex" and cells.is_text
    is_ruled |= any(setting_for(name, s) for s in (spec.yes_no, spec.order, table.orders))
    if spec.edition > 2:
        tick, blank = setting_for(name, spec.yes_no) or ("", None)
        if blank == "" and (ast.Call in compared or (str in compared and tick not in YES_NO)):
            return cells.as_text().in_rows().to_pandas()
        if role == "age" and not is_plain and str not in compared:
            # The condition may be there to leave out the cells that are not ages.
            with suppress(InputError):
                return pd.Series(read_ages(cells, trial)[0])
        is_dated = is_plain and not declared and not compared & {int, float}
        if is_dated and (
            name in table.dated or may_be_serial_dates(name, read_numbers(cells, trial))
        ):
            return read_times(cells, trial).as_series()
        may_tick = isinstance(spec, PatientsSpec | JoinSpec) and not (declared or table.is_new)
        is_ruled |= may_tick and not compared & {str, ast.Call} and bool(tick_of(cells))
    if not is_ruled and (declared or inferred_type(without_signs(cells, trial, False))) != "number":
        return cells.as_text().in_rows().to_pandas()
    if not is_ruled and is_plain and matching(spec.roles(), [name]):
        # Among ids, codes and times, 999 does not mean that there is no value.
        return pd.Series(cells.spread(read_numbers(cells, table)))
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
    # The rows that are kept may have another commonest spelling, or only ticks.
    own = {s: getattr(spec, s) | trial.by_column.get(s, {}) for s in ("recode", "yes_no")}
    table.spec = spec.model_copy(update=own)
    return column


def _compared_with(name: str, condition: str) -> set[type]:
    """Return the types of the values beside a column in a condition, with Call for `missing`."""
    found: set[type] = set()
    for node in ast.walk(parse(condition)):
        if isinstance(node, ast.Compare | ast.Call):
            parts = ast.iter_child_nodes(node)
            if any(isinstance(part, ast.Name) and key(part.id) == key(name) for part in parts):
                found |= {type(n.value) for n in ast.walk(node) if isinstance(n, ast.Constant)}
                found.add(type(node))
    return found


def stranded(table: Table, is_chosen: np.ndarray) -> np.ndarray:
    """Return the first row of each REDCap record that is left out, and has only repeating rows."""
    spec = table.spec
    marks = [table.column(n) for n in table.names if REDCAP_REPEAT.fullmatch(words_in(n))]
    if not (marks and isinstance(spec, PatientsSpec) and (link := spec.id or spec.person)):
        return np.zeros(table.n_rows, bool)
    repeats = np.any([cells.spread(cells.given) for cells in marks], axis=0)
    records = pd.Series(read_ids(table, link).distinct().index)
    return ~(records.isin(records[is_chosen | ~repeats]) | records.duplicated()).to_numpy()


def selected(table: Table) -> Table:
    """Return the table with only the rows that meet its `where`, noting whose the others were."""
    if not table.spec.where or not table.n_rows:
        return table
    is_chosen, is_open = _judged(table)
    if not is_chosen.any() and not table.is_new:
        raise InputError(f"No row of {table.spec.path} meets its `where`.", public=True)
    roles = dict(table.spec)
    others = np.flatnonzero(~is_chosen)
    if table.spec.edition > 2:
        table.lost[UNDECIDED] = is_open[others]
    if link := roles.get("id") or roles.get("person"):
        table.unselected = table.unselected_people = read_ids(table, link).take(others)
        table.lost[STRANDED] = stranded(table, is_chosen)[others]
        if roles.get("id") and roles.get("person"):
            table.unselected_people = read_ids(table, roles["person"]).take(others)
    table.n_unselected = int((~is_chosen).sum())
    table.keep(np.flatnonzero(is_chosen))
    for name in set(table.where_only) & set(table.names):
        table.release(name)
    return table
