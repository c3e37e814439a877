"""A cohort read some patients at a time, so that memory does not grow with its files."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import JoinSpec, LinkedSpec, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.files.stored import Stored
from cohortatlas.io.files.table import Table
from cohortatlas.io.read import everyone_in, read_with_notes, scan_of
from cohortatlas.io.tables.links import refuse_strangers
from cohortatlas.io.tables.patients import read_identity

PART_PATIENTS = 100_000
PART_BYTES = 200_000_000
_ROW_BYTES, _CELL_BYTES = 60, 8


def read_in_parts(spec: CohortSpec, *, whole: bool = False) -> Iterator[Cohort]:
    """Yield consecutive patients, each with all their records, and nobody left out.

    Each file is parsed once, into a folder that only its owner can read. Only ids stay in memory.
    With `whole`, there is one part.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="cohortatlas") as folder:
            tables = [Stored(scan_of(table, spec), Path(folder)) for table in spec.tables()]
            for number in range(_deal(tables, spec, whole)):
                yield _read_part(number, tables, spec)
    except OSError as error:
        raise InputError(
            f"Cannot keep a working copy of the files in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Free some space, or set TMPDIR to another folder.",
            public=True,
        ) from error


def _read_part(number: int, tables: list[Stored], spec: CohortSpec) -> Cohort:
    def part_of(table: TableSpec) -> Table:
        return tables[spec.tables().index(table)].part(number)

    return read_with_notes(spec, part_of)[0]


def _deal(tables: list[Stored], spec: CohortSpec, whole: bool) -> int:
    """Share the tables' rows among parts, and give the number of parts."""
    identity = _identity(tables, spec)
    size = sum(t.n_rows * (_ROW_BYTES + _CELL_BYTES * _width(t)) for t in tables)
    count = min(math.ceil(max(len(identity) / PART_PATIENTS, size / PART_BYTES)), len(identity))
    count = min(count, 1) if whole else count
    cuts = np.arange(1, count) * len(identity) // count
    has_own_ids = not spec.patients or spec.patients.id is not None
    for stored in tables:
        table = stored.scan.spec
        if isinstance(table, JoinSpec | LinkedSpec):
            keys = identity["id" if table.id and has_own_ids else "person"]
            stored.deal(_linked_rows(stored, table, pa.chunked_array(keys), cuts))
        else:
            stored.deal(
                np.split(np.arange(len(span)), np.maximum(cuts - span.start, 0))
                for span in stored.spans
            )
    return count


def _identity(tables: list[Stored], spec: CohortSpec) -> pd.DataFrame:
    if spec.patients:
        names = [*filter(None, (spec.patients.id, spec.patients.person))]
        # Rows without ids are counted in any column.
        return read_identity(tables[0].columns(names or tables[0].scan.names[:1]), spec.patients)
    links = [table.link for table in (*spec.events, *spec.measurements)]
    batches = ((t, link) for s, link in zip(tables, links, strict=True) for t in s.by_batch(link))
    return everyone_in((read_ids(*batch).distinct() for batch in batches), spec).identity


def _width(stored: Stored) -> int:
    """Long measurements come to have a column for each thing measured."""
    return max(len(stored.scan.names), len(stored.scan.spec.types))


def _linked_rows(
    stored: Stored, table: JoinSpec | LinkedSpec, keys: pa.ChunkedArray, cuts: np.ndarray
) -> Iterator[list[np.ndarray]]:
    """For each batch, each part's rows. A person's rows go to every part with a visit of theirs."""
    link, matched = table.roles()[0], 0
    for batch in stored.by_batch(link):
        ids = read_ids(batch, link).distinct()
        found = pc.index_in(keys.cast("string"), ids.values).fill_null(-1).to_numpy()
        masks = (np.isin(np.arange(len(ids.values)), own) for own in np.split(found, cuts))
        yield [np.flatnonzero(ids.spread(mask)) for mask in masks]
        matched += ids.counts()[np.unique(found[found >= 0])].sum()
    refuse_strangers(matched, stored.n_rows, table)
