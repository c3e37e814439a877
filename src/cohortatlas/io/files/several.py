"""Several files read as one table, such as shards or a file for each patient."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.io.files.source import Source

_BATCH_ROWS = 200_000


def open_several(
    spec: TableSpec, files: Sequence[Path], open_one: Callable[[TableSpec], Source]
) -> Source:
    """Open the files as one table with all their columns. A file without ids has its name as id."""
    sources = [open_one(spec.model_copy(update={"path": file})) for file in files]
    names = {key(name): name for source in reversed(sources) for name in source.header}
    header = list(dict.fromkeys(names[key(name)] for source in sources for name in source.header))
    link = dict(spec).get("id") or dict(spec).get("person")
    named_by_file = link if link and not find(link, [*header, *spec.rename.values()]) else None
    header += filter(None, [named_by_file])
    starts: list[tuple[Path, int, int]] = []

    def of_each_file(wanted: list[str]) -> Iterator[list[pa.Array]]:
        starts.clear()
        rows_above = 0
        for file, source in zip(files, sources, strict=True):
            starts.append((file, rows_above, source.first_row))
            places = {key(name): n for n, name in enumerate(source.header)}
            own = [name for name in wanted if key(name) in places]
            for batch in source.batches([places[key(name)] for name in own] or [0]):
                size = len(batch[0])
                # One file may have numbers where another has words.
                columns = {n: c.cast("string") for n, c in zip(own, batch, strict=False)}
                if named_by_file:
                    columns[named_by_file] = pa.repeat(file.name.split(".")[0], size)
                yield [columns.get(name, pa.nulls(size, "string")) for name in wanted]
                rows_above += size

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        waiting, size = [], 0
        for batch in of_each_file([header[position] for position in wanted]):
            waiting.append(batch)
            if (size := size + len(batch[0])) >= _BATCH_ROWS:
                yield list(map(pa.concat_arrays, zip(*waiting, strict=True)))
                waiting, size = [], 0
        if waiting:
            yield list(map(pa.concat_arrays, zip(*waiting, strict=True)))

    return Source(header, batches, separator=sources[0].separator, files=starts)
