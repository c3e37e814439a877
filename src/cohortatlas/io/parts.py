"""A cohort read some patients at a time, so that memory does not grow with its files."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import JoinSpec, LinkedSpec, TableSpec
from cohortatlas.cohort.training_profile import NO_ROWS
from cohortatlas.errors import InputError
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.files.stored import Stored
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import Notes
from cohortatlas.io.read import everyone_in, may_be_empty, read_with_notes, scan_of
from cohortatlas.io.tables.links import differs_in_zeros
from cohortatlas.io.tables.patient_rows import read_identity
from cohortatlas.io.tables.selection import meets_where, selected, stranded

PART_PATIENTS = 100_000
PART_BYTES = 200_000_000
_ROW_BYTES, _CELL_BYTES = 60, 8
_MANY_PATIENTS = 10


def read_in_parts(
    spec: CohortSpec, *, whole: bool = False, noted: list[Notes] | None = None
) -> Iterator[Cohort]:
    """Yield consecutive patients, each with all their records, and nobody left out.

    Each file is parsed once, into a folder that only its owner can read. Only ids stay in memory.
    With `whole`, there is one part. Each part's notes are added to `noted`.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="cohortatlas") as folder:
            tables = [Stored(scan_of(table, spec), Path(folder)) for table in spec.tables()]
            for number in range(_deal(tables, spec, whole)):
                yield _with_empty_files(_read_part(number, tables, spec, noted), tables)
    except OSError as error:
        raise InputError(
            f"Cannot keep a working copy of the files in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Free some space, or set TMPDIR to another folder.",
            public=True,
        ) from error


def _read_part(
    number: int, tables: list[Stored], spec: CohortSpec, noted: list[Notes] | None
) -> Cohort:
    def part_of(table: TableSpec) -> Table:
        return tables[spec.tables().index(table)].part(number)

    cohort, notes = read_with_notes(spec, part_of)
    if noted is not None:
        noted.append(notes)
    return cohort


def _with_empty_files(part: Cohort, tables: list[Stored]) -> Cohort:
    """Return the part with a doubt for each file without rows. A few patients may have no records."""
    empty = [own.scan.spec for own in tables if not (own.n_rows or may_be_empty(own.scan.spec))]
    names = [t.path.name for t in empty if isinstance(t, JoinSpec) or len(part) >= _MANY_PATIENTS]
    doubts = {f"{NO_ROWS}: {name}": np.ones(len(part), bool) for name in names}
    return replace(part, doubts=part.doubts | doubts) if doubts else part


def _deal(tables: list[Stored], spec: CohortSpec, whole: bool) -> int:
    """Share the tables' rows among parts, and give the number of parts."""
    identity, rows = _identity(tables, spec)
    size = sum(t.n_rows * (_ROW_BYTES + _CELL_BYTES * _width(t)) for t in tables)
    count = min(math.ceil(max(len(identity) / PART_PATIENTS, size / PART_BYTES)), len(identity))
    count = min(count, 1) if whole else count
    cuts = np.arange(1, count) * len(identity) // count
    by_part = np.split(rows, cuts)
    has_own_ids = not spec.patients or spec.patients.id is not None
    for stored in tables:
        table = stored.scan.spec
        if isinstance(table, JoinSpec | LinkedSpec):
            keys = identity["id" if table.id and has_own_ids else "person"]
            stored.deal(_linked_rows(stored, table, pa.chunked_array(keys), cuts))
        else:
            stored.deal(
                [own[(own >= span.start) & (own < span.stop)] - span.start for own in by_part]
                for span in stored.spans
            )
    return count


def _identity(tables: list[Stored], spec: CohortSpec) -> tuple[pd.DataFrame, np.ndarray]:
    """Return everyone's id and person, and their rows in the patients' file."""
    if people := spec.patients:
        names = [*filter(None, (people.id, people.person))]
        # Rows without ids are counted in any column.
        table = tables[0].columns([*(names or tables[0].scan.names[:1]), *people.where_columns()])
        # A `where` must still choose among one patient's rows. Anyone else who fails it is marked.
        has_repeats = names and len(read_ids(table, names[0]).distinct().values) < table.n_rows
        if people.where and has_repeats:
            is_chosen = meets_where(table)
            table.keep(np.flatnonzero(is_chosen | stranded(table, is_chosen)))
        return read_identity(table, people), np.asarray(table.rows)
    ids = (
        read_ids(selected(batch), table.link).distinct()
        for stored, table in zip(tables, (*spec.events, *spec.measurements), strict=True)
        for batch in stored.by_batch(table.link, *table.where_columns())
    )
    return everyone_in(ids, spec).identity, np.empty(0, int)


def _width(stored: Stored) -> int:
    """Long measurements come to have a column for each thing measured."""
    return max(len(stored.scan.names), len(stored.scan.spec.types))


def _linked_rows(
    stored: Stored, table: JoinSpec | LinkedSpec, keys: pa.ChunkedArray, cuts: np.ndarray
) -> Iterator[list[np.ndarray]]:
    """For each batch, each part's rows. A person's rows go to every part with a visit of theirs."""
    link, matched, padded = table.roles()[0], 0, 0
    for batch in stored.by_batch(link):
        ids = read_ids(batch, link).distinct()
        found = pc.index_in(keys.cast("string"), ids.values).fill_null(-1).to_numpy()
        masks = (np.isin(np.arange(len(ids.values)), own) for own in np.split(found, cuts))
        yield [np.flatnonzero(ids.spread(mask)) for mask in masks]
        counts, is_known = ids.counts(), np.isin(np.arange(len(ids.values)), found)
        matched += counts[is_known].sum()
        padded += counts[~is_known][differs_in_zeros(ids.values.filter(~is_known), keys)].sum()
    if padded > (table.accept_loss or 0) * (matched + padded):
        raise InputError(
            f"{table.path}: the ids of {padded:,} rows differ from a patient's only in their "
            "leading zeros. Export the ids of both files again, as text.",
            public=f"{table.path.name} has ids that lost their leading zeros.",
        )
