"""Tables of repeated measurements, wide or long, to one table by patient and time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import measurement_index
from cohortatlas.cohort.columns import typed
from cohortatlas.cohort.formats import read_table
from cohortatlas.cohort.ids import read_ids
from cohortatlas.cohort.spec import MeasurementsSpec
from cohortatlas.cohort.values import as_labels, as_numbers


def read_measurements(spec: MeasurementsSpec) -> pd.DataFrame:
    """One column for each thing measured, indexed by id and time."""
    table = read_table(spec, only=spec.named_columns() if spec.name else None)
    ids = read_ids(table[spec.id], spec.id, spec)
    frame = pd.DataFrame(
        {name: typed(table[name], name, spec) for name in table.column_names if name != spec.id},
        index=ids.index,
    )
    times = as_numbers(frame.pop(spec.time)) if spec.time else np.zeros(len(frame))
    frame.index = pd.MultiIndex.from_arrays([ids, times], names=["id", "time"])
    if spec.name is None:
        return frame
    names = np.asarray(as_labels(frame[spec.name]))
    values = pd.Series(as_numbers(frame[spec.value]), frame.index)
    repeat = values.groupby([ids.to_numpy(), times, names], dropna=False).cumcount().to_numpy()
    long = values.to_frame("value").set_index([repeat, names], append=True)["value"]
    return long[pd.notna(names)].unstack().droplevel(-1)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack tables that are indexed by row and time, in the order of patients and then of time."""
    if not tables:
        return pd.DataFrame(index=measurement_index(np.empty(0, int), np.empty(0)))
    return pd.concat(tables).sort_values(["row", "time"], kind="stable")
