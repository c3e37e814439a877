"""Cutting delimited text into blocks of whole rows, in which no stray quote swallows any."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np

_LOOK_AHEAD = 20
_CACHED = 2**17
"""Bytes that stay in the processor's cache between two passes."""
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


class StrayQuoteError(ValueError):
    """A quote is not closed, and its row has too many or too few cells without it."""

    def __init__(self, line: int) -> None:
        self.line = line
        """Counted from 0 in the block."""


def blocks_of(
    stream: BinaryIO, size: int, skipped_lines: int, separator: str, width: int
) -> Iterator[bytes | memoryview]:
    """Yield the text below its first lines, some whole rows of `width` cells at a time."""
    rest = b""
    while more := stream.read(size):
        text, rest = rest + more, b""
        start = sum(len(line[0]) for line in islice(_LINE.finditer(text), skipped_lines))
        skipped_lines, end = 0, (text.rfind(b"\n") + 1) or (text.rfind(b"\r") + 1)
        rows = memoryview(text)[start : max(start, end)]
        size_used = len(rows)
        if b'"' in text and _has_unpaired_quote(rows):
            mended, size_used = _mended(bytes(rows), separator, width, is_last=False)
            rows = memoryview(mended)
        yield rows
        rest = text[start + size_used :]
    yield _mended(rest, separator, width, is_last=True)[0]


def _has_unpaired_quote(text: memoryview) -> bool:
    """Return whether any line ends after an odd number of quotes. It tests 64 bytes at a step."""
    pieces = np.split(np.frombuffer(text, np.uint8), range(_CACHED, len(text), _CACHED))

    def bits(character: bytes) -> np.ndarray:
        packed = np.concatenate(
            [np.packbits(p == ord(character), bitorder="little") for p in pieces]
        )
        return np.pad(packed, (0, -len(packed) % 8)).view("<u8")

    is_odd = bits(b'"')
    for shift in (1, 2, 4, 8, 16, 32):
        is_odd ^= is_odd << np.uint64(shift)
    carried = np.bitwise_xor.accumulate(is_odd >> np.uint64(63))
    is_odd[1:] ^= carried[:-1] * np.uint64(2**64 - 1)
    return bool(carried[-1:].any() or (is_odd & bits(b"\n")).any())


def _mended(text: bytes, separator: str, width: int, *, is_last: bool) -> tuple[bytes, int]:
    """Return the text without its stray opening quotes, and how many of its bytes that covers.

    It stops above a quoted cell whose end lies in the next block.
    """
    mark = separator.encode()
    inside = rb'(?:[^"]|"")*+'
    cell = rb'(?:"%b"[^%b]*|[^"%b][^%b]*|)' % (inside, *[re.escape(mark)] * 3)
    opens = re.compile(rb'((?:%b%b)*+)"%b' % (cell, re.escape(mark), inside))
    lines, row = text.splitlines(keepends=True), 0
    while row < len(lines):
        start, row = row, row + 1
        if b'"' not in lines[start] or not (opened := opens.fullmatch(lines[start])):
            continue
        below = lines[row : row + _LOOK_AHEAD]
        is_known = is_last or len(below) == _LOOK_AHEAD
        if is_known and _is_stray(below, separator, width, lines[start]):
            body = lines[start].rstrip(b"\r\n")
            stray, *others = body[opened.end(1) + 1 :].split(mark)
            cells = [b'"%b"' % stray.replace(b'"', b'""'), *others]
            lines[start] = opened[1] + mark.join(cells) + b"\n"
            if _n_cells(lines[start], separator) != width:
                raise StrayQuoteError(start)
            continue
        is_open = True
        while is_open and row < len(lines):
            is_open, row = bool(opens.fullmatch(b'"' + lines[row])), row + 1
        if is_open and is_last:
            raise StrayQuoteError(start)
        if is_open or not is_known:
            return b"".join(lines[:start]), len(text) - sum(map(len, lines[start:]))
    return b"".join(lines), len(text)


def _is_stray(below: list[bytes], separator: str, width: int, line: bytes) -> bool:
    """Return whether the lines that an open quote would take in are rows of their own."""
    quoted = next((n for n, other in enumerate(below) if b'"' in other.replace(b'""', b"")), None)
    taken = [other for other in below[: None if quoted is None else quoted + 1] if other.strip()]
    mark = separator.encode()
    closing = rb'(?:[^"]|"")*+"(?:%b|\s*$)' % re.escape(mark)
    # It may be a note on several lines. Notes hold commas, but seldom tabs or bars.
    is_note = line.count(mark) != width - 1 or (len(taken) < 3 and separator in ",;")
    if quoted is not None and re.match(closing, below[quoted]) and (is_note or width < 2):
        return False
    return all(width in (row.count(mark) + 1, _n_cells(row, separator)) for row in taken)


def _n_cells(line: bytes, separator: str) -> int:
    return len(next(csv.reader([line.decode(errors="replace")], delimiter=separator)))
