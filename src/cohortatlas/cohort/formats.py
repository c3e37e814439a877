"""Files to Arrow tables. Text stays text here; columns.py decides what it means."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from cohortatlas.cohort.names import find, key
from cohortatlas.cohort.spec import TableSpec
from cohortatlas.errors import InputError, did_you_mean

PARQUET = {".parquet", ".pq"}
EXCEL = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
SEPARATORS = ",;\t|"


def read_header(spec: TableSpec) -> list[str]:
    with _explained(spec):
        suffix = spec.path.suffix.lower()
        if suffix in PARQUET:
            return _tidy(pyarrow.parquet.read_schema(spec.path).names, spec)
        if suffix in EXCEL:
            return _tidy(_read_sheet(spec).column_names, spec)
        return _tidy(_first_line(spec)[0], spec)


def read_table(spec: TableSpec, only: Sequence[str] | None = None) -> pa.Table:
    """The file's columns, or only those named. Named columns get the config's spelling."""
    header = read_header(spec)
    for name in spec.named_columns():
        if (spelling := find(name, header)) is None:
            raise InputError(f"{spec.path} has no column '{name}'.{did_you_mean(name, header)}")
        header[header.index(spelling)] = name
    wanted = list(dict.fromkeys(only or header))
    with _explained(spec):
        suffix = spec.path.suffix.lower()
        if suffix in PARQUET:
            return pyarrow.parquet.read_table(spec.path).rename_columns(header).select(wanted)
        if suffix in EXCEL:
            return _read_sheet(spec).rename_columns(header).select(wanted)
        return pyarrow.csv.read_csv(
            _open(spec),
            pyarrow.csv.ReadOptions(column_names=header, skip_rows=1, encoding=spec.encoding),
            pyarrow.csv.ParseOptions(delimiter=_first_line(spec)[1], newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(header, pa.string()), include_columns=wanted
            ),
        )


@contextmanager
def _explained(spec: TableSpec) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{spec.path} is not {spec.encoding} text. Set its encoding, such as `encoding: cp1252`."
        ) from error
    except (OSError, LookupError, pa.ArrowException, CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {spec.path}: {error}") from error


def _open(spec: TableSpec) -> pa.NativeFile:
    return pa.input_stream(spec.path)


def _first_line(spec: TableSpec) -> tuple[list[str], str]:
    """The header's cells, and the separator that gives the most of them."""
    with io.TextIOWrapper(_open(spec), encoding=spec.encoding) as text:
        line = text.readline().removeprefix("\ufeff")
    readings = [(next(csv.reader([line], delimiter=mark), []), mark) for mark in SEPARATORS]
    return max(readings, key=lambda reading: len(reading[0]))


def _read_sheet(spec: TableSpec) -> pa.Table:
    book = CalamineWorkbook.from_path(spec.path)
    sheet = book.get_sheet_by_name(spec.sheet or book.sheet_names[0])
    columns = [list(map(str, cells)) for cells in zip(*sheet.to_python(), strict=True)]
    return pa.table([pa.array(c[1:], pa.string()) for c in columns], [c[0] for c in columns])


def _tidy(header: Sequence[str], spec: TableSpec) -> list[str]:
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(header)]
    if not names:
        raise InputError(f"{spec.path} is empty.")
    repeated, times = Counter(map(key, names)).most_common(1)[0]
    if times > 1:
        raise InputError(f"{spec.path} has {times} columns named '{repeated}'. Rename all but one.")
    return names
