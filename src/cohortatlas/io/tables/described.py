"""Typing a table's columns, and writing what was inferred into its spec."""

from collections.abc import Sequence
from typing import Any, TypeVar

import pandas as pd

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.table_specs import TableSpec, setting_for
from cohortatlas.io.cells.columns import is_identifier, type_of
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import ColumnNote, Notes

Spec = TypeVar("Spec", bound=TableSpec)


def label(spec: TableSpec) -> str:
    return spec.view.replace("meds_", "MEDS ") if spec.view else spec.path.name


def pinned(spec: Spec, table: Table, frame: pd.DataFrame | None = None, **more: Any) -> Spec:
    """The spec under which any few of these rows are read as they were among all of them."""
    update = {name: value for name, value in table.inferred.items() if getattr(spec, name) is None}
    if frame is not None:
        roles = matching(spec.roles(), frame)
        undeclared = [n for n in frame if n not in roles and not setting_for(n, spec.types)]
        identifiers = [name for name in undeclared if is_identifier(frame[name])]
        update["never_features"] = list(dict.fromkeys([*spec.never_features, *identifiers]))
        update["types"] = {name: type_of(frame[name]) for name in frame}
    return spec.model_copy(update=update | more)


def describe(
    notes: Notes, spec: TableSpec, frame: pd.DataFrame, rows: Sequence[int] | None = None
) -> None:
    """`rows` is the number of entries of each column, where that is not the frame's length."""
    set_aside = set(matching(spec.never_features, frame))
    for position, (name, column) in enumerate(frame.items()):
        kind = type_of(column)
        is_feature = kind in ("number", "category") and name not in set_aside
        use = "may be a feature" if is_feature else "not a feature"
        if name in notes.faults:
            kind, use = "number", "refused if used: some cells are not numbers"
        size = len(column) if rows is None else rows[position]
        gaps = size - int(column.count())
        notes.columns.append(ColumnNote(label(spec), str(name), kind, use, size, gaps))
