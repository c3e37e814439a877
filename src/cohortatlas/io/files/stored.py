"""A file's columns set down on disk, so that they can be read a few rows at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from cohortatlas.cohort.names import matching
from cohortatlas.io.files.cells import Cells, narrow
from cohortatlas.io.files.scan import Scan, taken
from cohortatlas.io.files.table import Table


class Stored:
    """The batches of a scan, a file each, and which of their rows belong to which part."""

    def __init__(self, scan: Scan, parent: Path) -> None:
        self.scan, self.folder = scan, Path(tempfile.mkdtemp(dir=parent))
        self.spans: list[range] = []
        self.n_rows = 0
        for arrays in scan:
            batch = pa.record_batch(list(map(_narrowed, arrays)), scan.names)
            with pa.ipc.new_file(self._file(len(self.spans), "arrow"), batch.schema) as writer:
                writer.write(batch)
            self.spans.append(range(self.n_rows, self.n_rows + len(batch)))
            self.n_rows += len(batch)

    def columns(self, names: Sequence[str]) -> Table:
        """Return every row of these columns."""
        names = matching(names, self.scan.names)
        batches = (self._batch(n, names) for n in range(len(self.spans)))
        return _Part(self.scan, names, batches, np.arange(self.n_rows), self.by_batch)

    def by_batch(self, *wanted: str) -> Iterator[Table]:
        """Yield these columns, as a table for each batch."""
        names = matching(wanted, self.scan.names)
        for n, span in enumerate(self.spans if names else ()):
            rows = np.arange(span.start, span.stop)
            yield _Part(self.scan, names, [self._batch(n, names)], rows, self.by_batch)

    def deal(self, rows: Iterable[Iterable[np.ndarray]]) -> None:
        """Share the rows among parts, given each part's positions in each batch."""
        for n, by_part in enumerate(rows):
            np.savez(self._file(n, "npz"), *(own.astype(np.int32) for own in by_part))

    def part(self, number: int) -> Table:
        """Return the rows that were dealt to one part."""
        dealt = [(n, self._dealt(n, number)) for n in range(len(self.spans))]
        names = self.scan.names
        batches = ([taken(a, own) for a in self._batch(n, names)] for n, own in dealt if len(own))
        rows = np.concatenate([np.empty(0, int), *(own + self.spans[n].start for n, own in dealt)])
        return _Part(self.scan, names, batches, rows, self.by_batch)

    def _dealt(self, n: int, part: int) -> np.ndarray:
        with np.load(self._file(n, "npz")) as rows:
            return rows[f"arr_{part}"].astype(int)

    def _batch(self, n: int, names: Sequence[str]) -> list[pa.Array]:
        return (
            pa.ipc.open_file(pa.memory_map(self._file(n, "arrow")))
            .get_batch(0)
            .select(names)
            .columns
        )

    def _file(self, n: int, suffix: str) -> str:
        return str(self.folder / f"{n}.{suffix}")


class _Part(Table):
    is_new = True

    def __init__(
        self,
        scan: Scan,
        names: Sequence[str],
        batches: Iterable[list[pa.Array]],
        rows: np.ndarray,
        by_batch: Callable[[str], Iterator[Table]],
    ) -> None:
        super().__init__(scan, names, batches, rows)
        self._by_batch = by_batch

    def throughout(self, cells: Cells) -> Iterator[Cells]:
        yield cells
        yield from (table.column(cells.name) for table in self._by_batch(cells.name))


def _narrowed(array: pa.Array) -> pa.Array:
    """A column of flags then takes a byte a row."""
    if not pa.types.is_dictionary(array.type) or array.null_count:
        return array
    positions = narrow(array.indices.to_numpy(), len(array.dictionary))
    return pa.DictionaryArray.from_arrays(positions, array.dictionary, safe=False)
