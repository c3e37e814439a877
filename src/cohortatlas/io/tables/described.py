"""Writing what was inferred about a table's columns into its spec and into the notes."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.table_specs import MeasurementsSpec, PatientsSpec, TableSpec, setting_for
from cohortatlas.io.cells.columns import type_of
from cohortatlas.io.cells.identifiers import has_personal_header, is_identifier, is_key
from cohortatlas.io.cells.times import may_be_serial_dates
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import (
    ChangeNote,
    ColumnNote,
    Notes,
    count_people,
    owners_from,
    source_key,
)

Spec = TypeVar("Spec", bound=TableSpec)


def pinned(spec: Spec, table: Table, frame: pd.DataFrame | None = None, **more: Any) -> Spec:
    """Return the spec with what was inferred written in, so that new rows are read the same way."""
    update = {name: value for name, value in table.inferred.items() if getattr(spec, name) is None}
    update |= {name: getattr(spec, name) | entries for name, entries in table.by_column.items()}
    if frame is not None:
        update["types"] = {name: type_of(frame[name]) for name in frame}
    return spec.model_copy(update=update | more)


def set_aside_identifiers(
    spec: Spec, table: Table, frame: pd.DataFrame, people: np.ndarray, notes: Notes
) -> Spec:
    """Note the identifiers, and return the spec with them and other keys under `never_features`.

    A column whose type the config declares is noted, but may still be a feature.
    """
    traits = None
    if isinstance(spec, PatientsSpec) and not spec.person and {spec.age, spec.sex} <= set(frame):
        traits = frame[spec.age], frame[spec.sex]
    roles, set_aside = matching(spec.roles(), frame), list(spec.never_features)
    # Whether a follow-up form is complete may give the outcome away.
    is_redcap = any(name.startswith("redcap_") or "___" in name for name in table.header)
    bookkeeping = matching(["redcap_*", "*_complete"], frame) if is_redcap else []
    for name in [name for name in frame if name not in roles]:
        column = frame[name]
        if name in table.faults:
            # These are numbers held as text, which would pass for labels.
            identifies = has_personal_header(column)
        else:
            identifies = is_identifier(column, people, traits)
        if identifies:
            notes.identifiers.append(name)
        is_date = column.dtype == float and may_be_serial_dates(name, column.to_numpy())
        is_unfit = identifies or is_date or is_key(column) or name in bookkeeping
        if is_unfit and not setting_for(name, spec.types):
            set_aside.append(name)
    return spec.model_copy(update={"never_features": list(dict.fromkeys(set_aside))})


def note_reading(table: Table, label: str, people: np.ndarray, notes: Notes) -> None:
    """Note a table's faults, and the cells that were changed. `people` numbers each row's person."""
    notes.faults |= table.faults
    notes.strays.setdefault(source_key(table.spec.path, table.spec.sheet), {}).update(table.strays)
    is_measured = isinstance(table.spec, MeasurementsSpec)
    for column, what, rows in table.changes:
        if column not in table.faults:
            n_people = len(np.unique(people[rows]))
            notes.changes.append(ChangeNote(label, column, what, len(rows), n_people, is_measured))


def describe(
    notes: Notes,
    label: str,
    spec: TableSpec,
    frame: pd.DataFrame,
    people: np.ndarray,
    entries: Sequence[np.ndarray] | None = None,
) -> None:
    """Note each column's type, use and missing values.

    `people` numbers each row's person. `entries` gives the rows in which each column has an
    entry, where that is not all of them.
    """
    set_aside, is_measured = matching(spec.never_features, frame), type(spec) is MeasurementsSpec
    everyone = count_people(np.ones(len(frame), bool), owners_from(people))
    for position, (name, column) in enumerate(frame.items()):
        kind = type_of(column)
        is_feature = kind in ("number", "category") and name not in set_aside
        use = "may be a feature" if is_feature else "not a feature"
        if name in notes.identifiers:
            use += ": identifies people" if not is_feature else ", but identifies people"
        elif name in notes.faults:
            kind, use = "number", "refused if used: some cells are not numbers"
        own = slice(None) if entries is None else entries[position]
        is_missing, owners = column.isna().to_numpy()[own], owners_from(people[own])
        n_people = everyone if entries is None else count_people(np.ones_like(is_missing), owners)
        n_missing = int(np.count_nonzero(is_missing))
        note = ColumnNote(
            label,
            str(name),
            kind,
            use,
            rows=len(is_missing),
            missing=n_missing,
            people=n_people,
            people_missing=count_people(is_missing, owners) if n_missing else 0,
            people_known=count_people(~is_missing, owners) if n_missing else n_people,
            is_measured=is_measured,
        )
        notes.columns.append(note)
