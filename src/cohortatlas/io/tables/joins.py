"""Files that give the patients table further columns, from one row for each patient."""

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import DEATH_RECORDED, JoinSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import as_days
from cohortatlas.io.cells.ids import read_complete_ids
from cohortatlas.io.cells.times import check_clock, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import check_losses
from cohortatlas.io.notes import KEPT, Notes
from cohortatlas.io.tables.described import note_reading, pinned, set_aside_identifiers
from cohortatlas.io.tables.links import (
    FATES,
    IdOwners,
    count_unselected,
    positions_in,
    why_unmatched,
)
from cohortatlas.io.tables.patient_rows import (
    Patients,
    index_has_time,
    read_columns,
    refuse_repeats,
)


def read_join(
    table: Table, spec: JoinSpec, patients: Patients, cohort: CohortSpec, notes: Notes
) -> tuple[JoinSpec, pd.DataFrame]:
    """Return a joined file's settings as it was read, and its columns with a row for each patient."""
    keys = patients.identity["id" if patients.spec and patients.spec.id else "person"]
    ids, frame = read_complete_ids(table, spec.id), read_columns(table, [spec.id], cohort, {})
    if spec.period:
        frame[spec.period[1]] = _ends_of_runs(ids, *(frame[name] for name in spec.period))
    matched, people = positions_in(ids.values, keys), np.append(patients.people, -1)
    rows = _rows_to_join(
        table, spec, ids, positions_in(pa.chunked_array(keys), ids.values), patients, cohort
    )
    owners = IdOwners(ids, people[matched], slice(None))
    tallier = notes.tallier(notes.label(spec), "join", table.empty_rows, owners)
    if others := table.unselected:
        persons = people[positions_in(others.values, keys)]
        count_unselected(
            table.n_unselected, table.lost, IdOwners(others, persons, slice(None)), tallier
        )
    is_used = np.zeros(table.n_rows, bool)
    is_used[rows[rows >= 0]] = True
    fates = ids.spread(why_unmatched(ids, matched < 0, keys, patients.left_out_ids(), spec))
    for position in np.unique(fates[fates > 0]):
        tallier.add(FATES[position], fates == position)
    other_row = "period without the index date" if spec.period else "not the patient's latest row"
    tallier.add(other_row, (fates == 0) & ~is_used)
    tallier.add(KEPT, is_used)
    check_losses(tallier.tally, spec, cohort, table.is_new)
    note_reading(table, tallier.tally.table, owners.of_rows(), notes)
    spec = pinned(set_aside_identifiers(spec, table, frame, owners.of_rows(), notes), table, frame)
    frame = frame.reindex(rows).reset_index(drop=True)
    return spec, frame.fillna({DEATH_RECORDED: 0}) if spec.view else frame


def _ends_of_runs(ids: Cells, starts: pd.Series, ends: pd.Series) -> np.ndarray:
    """Return each period's end, carried on through the same id's periods that adjoin or overlap it."""
    first, last = (
        np.floor(as_days(own) if own.dtype.kind == "M" else own)
        for own in (starts.to_numpy(), ends.to_numpy())
    )
    owner = ids.spread(np.arange(len(ids.values)))
    rows = pd.DataFrame({"id": owner, "first": first, "last": np.nan_to_num(last, nan=np.inf)})
    rows = rows.sort_values(["id", "first"])
    reached = rows.groupby("id")["last"].cummax().groupby(rows["id"]).shift()
    runs = (~(rows["first"] <= reached + 1)).cumsum()
    return ends.to_numpy()[
        rows["last"].groupby(runs).transform("idxmax").sort_index().to_numpy(int)
    ]


def _rows_to_join(
    table: Table,
    spec: JoinSpec,
    ids: Cells,
    own: np.ndarray,
    patients: Patients,
    cohort: CohortSpec,
) -> np.ndarray:
    """Return each patient's row of a joined table, or -1. `own` is their place among its ids."""
    rows = pd.DataFrame({"id": ids.spread(np.arange(len(ids.values))), "row": range(table.n_rows)})
    pairs = pd.DataFrame({"id": own, "patient": range(len(own))}).merge(rows, on="id")
    if spec.period:
        index = cohort.index_date or ""
        day, (first, last) = (
            patients.days(index),
            (read_times(table.column(n), table) for n in spec.period),
        )
        check_clock(
            first.clock,
            patients.clock(index),
            f"{spec.path.name}, column '{first.column}',",
            first.days,
        )
        day, row = np.floor(day)[pairs["patient"]], pairs["row"]
        # A period without an end is still open.
        pairs = pairs[(np.floor(first.days[row]) <= day) & ~(last.days[row] < day)]
    if latest := spec.period[1] if spec.period else spec.latest:
        days = read_times(table.column(latest), table).days[pairs["row"]]
        days = np.nan_to_num(days, nan=np.inf if spec.period else -np.inf)
        pairs = pairs.iloc[np.lexsort((pairs["row"], -days))]
    else:
        refuse_repeats(ids, "Set `latest` to a column of dates, or give the file as measurements.")
    chosen = pairs.drop_duplicates("patient").set_index("patient")["row"]
    return chosen.reindex(range(len(own)), fill_value=-1).to_numpy()


def refuse_later_rows(spec: JoinSpec, patients: Patients, cohort: CohortSpec) -> None:
    """Refuse a join whose latest rows would bring features from after the index date.

    Such a file may as well hold outcomes, so an earlier row cannot be taken in their place.
    """
    usable = [name for name, kind in spec.types.items() if kind in ("number", "category")]
    barred = [*spec.never_features, *spec.roles(), *cohort.date_columns()]
    features = [name for name in usable if not matching(barred, [name])]
    latest, index = spec.latest, cohort.index_date or ""
    if not (latest and features and spec.edition > 2):
        return
    days, clock = patients.days(latest), patients.clock(latest)
    if clock == "calendar" and not index_has_time(patients, cohort):
        days = np.floor(days)
    is_relative = clock == "numbers" and spec.days_since == "index"
    if (days > (0 if is_relative else patients.days(index))).any():
        raise InputError(
            f"{spec.path}: some patients' latest row is after their index date, so it cannot give "
            "predictors. Leave out those rows, or list the file under `measurements`, with "
            f"`time: {latest}`. If it holds outcomes, give the join `never_features: "
            f"[{', '.join(features)}]`.",
            public=f"Some latest rows of {spec.path.name} are after the index date.",
        )
