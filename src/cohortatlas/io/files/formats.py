"""Opening a file by its ending, with tidy column names and errors in plain words."""

import csv
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.spec import files_at, files_by_kind
from cohortatlas.cohort.table_specs import TableSpec, setting_for
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.io.files.delimited import open_delimited
from cohortatlas.io.files.meds import open_meds
from cohortatlas.io.files.omop import OMOP_VIEWS
from cohortatlas.io.files.r_files import R_FILES, open_r
from cohortatlas.io.files.several import open_several
from cohortatlas.io.files.sheets import open_sheet
from cohortatlas.io.files.source import Source
from cohortatlas.io.files.statistical import READSTAT, open_readstat

MAX_COLUMNS = 20_000
MANY_FILES = 100
UNNAMED = "Unnamed: "
PARQUET = {".parquet", ".pq"}
SHEETS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_TABLES = {".csv", ".tsv", ".psv", ".txt", *PARQUET, *SHEETS, *READSTAT, *R_FILES}
_DAMAGE = (OSError, EOFError, LookupError, csv.Error, lzma.LZMAError, zipfile.BadZipFile)


def open_source(spec: TableSpec) -> Source:
    """Open a table's file by its ending, and tidy its column names."""
    if spec.view in OMOP_VIEWS:
        plain = TableSpec(path=spec.path, encoding=spec.encoding)
        return OMOP_VIEWS[spec.view](open_source(plain), spec)
    files = files_at(spec.path)
    if not files[0].is_file():
        raise InputError(f"There is no file {spec.path}.", public=True)
    if spec.path.is_dir() and spec.edition > 1 and not spec.view:
        _refuse_unread_tables(spec.path, files)
    with explained(spec):
        if spec.view:
            source = open_meds(spec)
        elif files[0].suffix.lower() in PARQUET and _have_one_header(files, spec):
            source = _open_parquet(spec)
        else:
            source = (
                _open_one(spec) if files == [spec.path] else open_several(spec, files, _open_one)
            )
    return replace(source, header=_tidy(source.header, spec))


def _refuse_unread_tables(folder: Path, read: Sequence[Path]) -> None:
    """Tables of another kind may be more rows or a codebook, unless named like one that is read."""
    names = {file.name.split(".")[0] for file in read}
    for kind, files in files_by_kind(folder).items():
        if kind in _TABLES and any(file.name.split(".")[0] not in names for file in files):
            raise InputError(
                f"{folder} holds tables of several kinds, and its {kind} files would not be read. "
                f"Move them, or give a pattern: {folder.name}/* reads every file, and "
                f"{folder.name}/*{read[0].suffix} those with that ending.",
                public=True,
            )


def _open_one(spec: TableSpec) -> Source:
    suffix = spec.path.suffix.lower()
    if suffix in PARQUET:
        return _open_parquet(spec)
    if suffix in SHEETS:
        return open_sheet(spec)
    if suffix in READSTAT:
        return open_readstat(spec)
    return open_r(spec) if suffix in R_FILES else open_delimited(spec)


def _have_one_header(files: Sequence[Path], spec: TableSpec) -> bool:
    """Return whether Parquet files can be read with their own types, as they stand."""
    first, *others = (pyarrow.parquet.read_schema(file) for file in files)
    link = dict(spec).get("id") or dict(spec).get("person") or first.names[0]
    has_ids = _letters(link) in map(_letters, [*first.names, *spec.rename.values()])
    return files == [spec.path] or (has_ids and all(other.equals(first) for other in others))


def header_needs_whole_file(spec: TableSpec) -> bool:
    """Return whether the whole file, or many files, must be read to learn the columns."""
    is_whole = spec.view == "meds_subjects" or spec.path.suffix.lower() in SHEETS | R_FILES
    return is_whole or len(files_at(spec.path)) > MANY_FILES


def unmatched_names(spec: TableSpec, header: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each name in a table's settings that fits none of its columns, with a sentence."""
    old_names = [old for old, new in spec.rename.items() if not find(new, header)]
    names, keys = [*old_names, *spec.roles(), *spec.declared()], set(map(key, header))
    for name in dict.fromkeys(n for n in [*names, *spec.where_columns()] if key(n) not in keys):
        yield from ((name, mistake) for mistake in absent([name], header, spec.path))


def absent(wanted: Sequence[str], columns: Sequence[str], owner: object) -> Iterator[str]:
    """Yield a sentence for each name or pattern that fits no column."""
    keys = set(map(key, columns))
    for name in dict.fromkeys(wanted):
        if key(name) not in keys and not matching([name], columns):
            yield f"{owner} has no column '{name}'.{did_you_mean(name, columns)}"


@contextmanager
def explained(spec: TableSpec) -> Iterator[None]:
    """Turn the errors of reading a file into plain words."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{spec.path} is not {spec.encoding} text. Set its encoding, such as `encoding: cp1252` "
            "or `encoding: utf-16`.",
            public=True,
        ) from error
    except (*_DAMAGE, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {spec.path}: {error}", public=f"Cannot read {spec.path.name}."
        ) from error


def _open_parquet(spec: TableSpec) -> Source:
    files = files_at(spec.path)
    header = pyarrow.parquet.read_schema(files[0]).names

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        names = [header[position] for position in wanted]
        for file in map(pyarrow.parquet.ParquetFile, files):
            for batch in file.iter_batches(max(2**24 // max(len(names), 16), 1), columns=names):
                yield [batch[name] for name in names]

    return Source(header, batches)


def _tidy(header: Sequence[str], spec: TableSpec) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{spec.path} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}. Give codes as "
            "a table of events, with a row for each.",
            public=f"{spec.path.name} has over {MAX_COLUMNS:,} columns.",
        )
    names = [" ".join(name.split()) or f"{UNNAMED}{n}" for n, name in enumerate(header)]
    names = [setting_for(name, spec.rename) or name for name in names]
    # `Patient ID` answers to `patient_id`, unless another column does so more exactly.
    unmet = {_letters(role): role for role in spec.roles() if not matching([role], names)}
    names = [unmet.pop(_letters(name), name) for name in names]
    if not names:
        raise InputError(f"{spec.path} has no columns.", public=True)
    has_names = spec.header_row or spec.path.suffix.lower() in {*PARQUET, *READSTAT, *R_FILES}
    if not has_names and all(re.fullmatch(r"-?[\d.,]+", name) for name in names):
        raise InputError(
            f"{spec.path} starts with numbers. Add a row of column names above them or, if they "
            "are the names, set `header_row: 1`.",
            public=True,
        )
    repeated, times = Counter(map(key, names)).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"{spec.path} has {times} columns named '{repeated}'. Rename all but one or, if the "
            "names are on another row, set `header_row`.",
            public=f"{spec.path.name} has several columns of the same name.",
        )
    return names


def _letters(name: str) -> str:
    return re.sub(r"[ _.-]", "", key(name))
