"""One pass over a file's columns, a batch at a time, without its empty rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from cohortatlas.cohort.names import matching
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.cells import Origin
from cohortatlas.io.files.formats import explained, open_source, unmatched_names
from cohortatlas.io.files.padding import rows_without_data
from cohortatlas.io.files.source import VALUE_LABELS


class Scan:
    def __init__(
        self, spec: TableSpec, columns: Sequence[str] | None = None, also: Sequence[str] = ()
    ) -> None:
        """Of these columns or patterns; by default, of those that the config keeps, and `also`."""
        self.spec, self.source, self.also = spec, open_source(spec), also
        header = self.source.header
        for name, mistake in unmatched_names(spec, header):
            # Its hint quotes the header, which may really be a patient's row.
            raise InputError(mistake, public=f"{spec.path.name} has no column '{name}'.")
        self.names = matching(columns, header) if columns else kept(spec, header, also)
        self.where_only = [n for n in matching(spec.where_columns(), header) if n not in self.names]
        """The columns that are read only to choose rows."""
        self.names += self.where_only
        self.orders: dict[str, list[str]] = {}
        self.labelled: set[str] = set()
        """The categories of each column whose order the file records."""
        self._skipped = [np.empty(0, int)]

    def __iter__(self) -> Iterator[list[pa.Array]]:
        position = {name: n for n, name in enumerate(self.source.header)}
        rows_above = 0
        with explained(self.spec):
            for batch in self.source.batches([position[name] for name in self.names]):
                self._note_orders(batch)
                empty = rows_without_data(batch, self.names)
                self._skipped.append(empty + rows_above)
                rows_above += len(batch[0])
                if len(empty):
                    rows = np.delete(np.arange(len(batch[0])), empty)
                    batch = [taken(array, rows) for array in batch]
                yield list(batch)

    def _note_orders(self, batch: Sequence[pa.Array]) -> None:
        for name, array in zip(self.names, batch, strict=True):
            if pa.types.is_dictionary(array.type) and array.type.ordered:
                levels = array.dictionary.drop_null().cast("string").to_pylist()
                self.orders[name] = list(dict.fromkeys([*self.orders.get(name, []), *levels]))
                if array.type == VALUE_LABELS:
                    self.labelled.add(name)

    def origin(self) -> Origin:
        """Return what maps rows back to the file. Call it after the pass has ended."""
        return Origin(
            self.spec.path,
            self.source.first_row,
            np.concatenate(self._skipped),
            bool(self.spec.roles()),
            self.source.files,
        )


def kept(spec: TableSpec, names: Sequence[str], also: Sequence[str] = ()) -> list[str]:
    """Return the names that `only` and `ignore` let through, and those with a role."""
    chosen = set(names if spec.only is None else matching(spec.only, names))
    chosen -= set(matching(spec.ignore, names))
    chosen.update(matching([*spec.roles(), *also], names))
    return [name for name in names if name in chosen]


def taken(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """Return these rows, dropping dictionary values that none of them has."""
    if not pa.types.is_dictionary(array.type):
        return array.take(rows)
    used = array.indices.take(rows).dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, array.dictionary.take(used.dictionary))
