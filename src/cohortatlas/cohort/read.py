"""Reading a whole cohort from the files that its spec names."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort, measurement_index
from cohortatlas.cohort.columns import is_row_number, typed
from cohortatlas.cohort.events import categories, full_codes, read_events
from cohortatlas.cohort.flags import with_flags
from cohortatlas.cohort.formats import read_table
from cohortatlas.cohort.ids import read_ids
from cohortatlas.cohort.measurements import joined, read_measurements
from cohortatlas.cohort.spec import CohortSpec, PatientsSpec, TableSpec
from cohortatlas.errors import InputError

MIN_MATCHED_SHARE = 0.01


def read_cohort(spec: CohortSpec) -> Cohort:
    events = [(table, read_events(table, spec.not_codes)) for table in spec.events]
    measured = [(table, read_measurements(table)) for table in spec.measurements]
    if spec.patients:
        identity, table = _read_patients(spec.patients)
    else:
        mentions = [e["id"] for _, e in events] + [m.index.to_frame()["id"] for _, m in measured]
        ids = pd.Series(pd.concat(mentions).unique())
        identity, table = pd.DataFrame({"id": ids, "person": ids}), pd.DataFrame(index=ids.index)

    known = pd.Index(identity["id"])
    events = [(t, e.assign(row=_rows_of(e["id"], known, t))) for t, e in events]
    codes = full_codes([(t, e[e["row"] >= 0]) for t, e in events], len(identity))
    measurements = []
    for source, frame in measured:
        rows = _rows_of(frame.index.get_level_values("id"), known, source)
        index = measurement_index(rows, frame.index.get_level_values("time"))
        measurements.append(frame.set_axis(index)[rows >= 0])

    never_features = [name for name in table if is_row_number(table[name])]
    never_features += spec.patients.never_features if spec.patients else []
    cohort = Cohort(
        spec, identity, table, categories(codes, spec.events), joined(measurements), never_features
    )
    return with_flags(cohort, codes)


def _read_patients(spec: PatientsSpec) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells = read_table(spec)
    if spec.id:
        ids = read_ids(cells[spec.id], spec.id, spec)
    else:
        ids = pd.Series(np.arange(1, len(cells) + 1)).astype("str")
    if not ids.is_unique:
        raise InputError(
            f"{spec.path}, column '{spec.id}', row {ids.duplicated().argmax() + 1} below the "
            "header: the id is repeated. If rows are visits, name this column as `person` instead."
        )
    persons = read_ids(cells[spec.person], spec.person, spec) if spec.person else ids
    names = [name for name in cells.column_names if name not in (spec.id, spec.person)]
    table = pd.DataFrame({name: typed(cells[name], name, spec) for name in names}, index=ids.index)
    return pd.DataFrame({"id": ids, "person": persons}), table


def _rows_of(ids: pd.Series | pd.Index, known: pd.Index, spec: TableSpec) -> np.ndarray:
    """Each id's row in the patients table, or -1."""
    rows = known.get_indexer(ids)
    if len(rows) and np.mean(rows >= 0) < MIN_MATCHED_SHARE:
        raise InputError(
            f"{spec.path}: nearly none of its ids are in the patients table. Check that `id` "
            "names the same identifier in both, with the same leading zeros."
        )
    return rows
