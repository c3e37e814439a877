"""Delimited text, streamed so that only one block is ever held as text."""

import csv
import io
import lzma
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.padding import is_prose
from cohortatlas.io.files.quotes import StrayQuoteError, blocks_of
from cohortatlas.io.files.source import (
    SAMPLE_ROWS,
    Rows,
    Source,
    filled,
    header_position,
    rarely_repeat,
    roles_in,
)

SEPARATORS = ",;\t|"
BLOCK_BYTES = 2**24
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def open_delimited(spec: TableSpec) -> Source:
    """Open a text file, finding its separator and header."""
    with io.TextIOWrapper(_open(spec.path), encoding=spec.encoding, newline="") as text:
        lines = list(islice(iter(partial(text.readline, BLOCK_BYTES), ""), SAMPLE_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    if not "".join(lines).strip("\ufeff \r\n"):
        raise InputError(f"{spec.path} is empty.", public=True)
    lines[0] = lines[0].removeprefix("\ufeff")
    readings = {mark: _split(lines, mark) for mark in spec.separator or SEPARATORS}
    separator = max(readings, key=lambda mark: _fit(readings[mark][0], spec))
    rows, last_lines = readings[separator]
    position = header_position(rows, spec)
    header = _fitted_to(rows[position + 1 :], list(rows[position]))
    if position + 1 == len(rows):
        return Source(header, lambda _: [], position + 2, separator)
    full = [row for row in rows[position + 1 :] if len(row) == len(header)]
    plain = {n for n, sample in enumerate(zip(*full, strict=True)) if rarely_repeat(sample)}
    batches = partial(_batches, spec, separator, len(header), last_lines[position], plain)
    return Source(header, batches, position + 2, separator)


def _open(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        archive = zipfile.ZipFile(path)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(
                f"{path} holds {len(names)} files. Unpack it, and name one of them.",
                public=f"{path.name} must hold exactly one file.",
            )
        return archive.open(names[0])
    return lzma.open(path) if suffix == ".xz" else pa.input_stream(path, _CODECS.get(suffix))


def _split(lines: Sequence[str], separator: str) -> tuple[Rows, list[int]]:
    """The rows, and the line on which each ends."""
    csv.field_size_limit(2**24)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [line for _, line in rows]


def _fit(rows: Rows, spec: TableSpec) -> tuple[int, bool, int, int]:
    """The right separator finds the config's columns, and gives rows as wide as the header."""
    position = header_position(rows, spec)
    header = rows[position]
    as_wide = sum(len(row) == len(header) for row in rows[position:])
    return roles_in(header, spec), len(header) > 1, as_wide, len(header)


def _fitted_to(body: Rows, header: list[str]) -> list[str]:
    """Allow for a separator at the end of some lines, and for R's unnamed column of row names."""
    widths = Counter(len(row) for row in body if filled(row))
    if len(widths) != 1:
        return header
    (width,) = widths
    if width < len(header):
        return header if filled(header[width:]) else header[:width]
    if not any(filled(row[len(header) :]) for row in body):
        return header + [""] * (width - len(header))
    counts_rows = [row[0] for row in body[:3]] == ["1", "2", "3"]
    return ["", *header] if width == len(header) + 1 > 2 and counts_rows else header


def _batches(
    spec: TableSpec,
    separator: str,
    width: int,
    skipped_lines: int,
    plain: set[int],
    wanted: list[int],
) -> Iterator[list[pa.Array]]:
    ragged = []

    def on_ragged(row: Any) -> str:
        is_blank = not row.text.replace(separator, "").strip()
        # A row with another separator is data from another file, not a note.
        is_note = is_prose(row.text) and not set(row.text) & {separator, *SEPARATORS}
        if is_blank or is_note:
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    types = dict.fromkeys((names[i] for i in wanted), pa.string())
    types |= {names[i]: pa.dictionary("int32", "string") for i in wanted if i not in plain}
    stream = pa.transcoding_input_stream(_open(spec.path), spec.encoding, "utf-8")
    rows_above = skipped_lines
    try:
        for block in blocks_of(stream, BLOCK_BYTES, skipped_lines, separator, width):
            if not len(block):
                continue
            rows = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged,
                ),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types)),
            )
            rows_above += len(rows)
            yield from ([batch[names[i]] for i in wanted] for batch in rows.to_batches())
    except StrayQuoteError as error:
        raise InputError(
            f"{spec.path}, row {rows_above + error.line + 1}: a quote is not closed on its row, so "
            "it takes in the rows below. Close it.",
            public=f"{spec.path.name} has a quote that is not closed on its row.",
        ) from None
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"{spec.path}, row {rows_above + ragged[0].number}: it has "
                f"{ragged[0].actual_columns} cells, but the header has {width}. Remove notes and "
                f"totals, put cells that hold {separator!r} in quotes, or set `header_row` or "
                "`separator`.",
                public=f"{spec.path.name} has a row with more or fewer cells than its header.",
            ) from None
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        raise
    finally:
        stream.close()
