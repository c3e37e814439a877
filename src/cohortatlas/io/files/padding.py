"""Rows that hold no data: blank ones, repeated headers, and totals and notes at the foot."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import key

_TOTALS = {"total", "totals", "grand total", "sum"}
_FOOT_ROWS = 20


def is_prose(text: str) -> bool:
    """Return whether a line reads like a note, and not like data."""
    return bool(re.search(r"[^\W\d]{3}\S* +\S|\d rows?\b", text))


def rows_without_data(batch: Sequence[pa.Array], names: Sequence[str]) -> np.ndarray:
    """Return the positions of empty rows, repeated headers, totals and notes."""
    blank = _blank_rows(batch, names)
    foot = []
    for row in range(len(batch[0]))[::-1][:_FOOT_ROWS]:
        if row not in blank[-_FOOT_ROWS:]:
            if not _is_foot(batch, row):
                break
            foot.append(row)
    return np.union1d(blank, foot) if foot else blank


def _is_foot(batch: Sequence[pa.Array], row: int) -> bool:
    """It starts with Total, or holds nothing but a note, and no other row starts that way."""
    if not isinstance(first := batch[0][row].as_py(), str):
        return False
    is_note = is_prose(first) and len(batch) > 1 and all(c[row].as_py() == "" for c in batch[1:])
    if not is_note and key(first).rstrip(":") not in _TOTALS:
        return False
    return pc.sum(pc.equal(batch[0].cast("string"), first)).as_py() == 1


def _blank_rows(batch: Sequence[pa.Array], names: Sequence[str]) -> np.ndarray:
    """Rows that are blank throughout, or that repeat the header."""
    empty = np.ones(len(batch[0]), bool)
    # Encoded columns are the quickest to test, and the first one usually settles it.
    pairs = zip(batch, names, strict=True)
    for array, name in sorted(pairs, key=lambda pair: not pa.types.is_dictionary(pair[0].type)):
        encoded = pa.types.is_dictionary(array.type) and not array.null_count
        values = array.dictionary if encoded else array
        blank = pc.is_null(values, nan_is_null=True)
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            blank = pc.or_(blank, pc.is_in(pc.utf8_trim_whitespace(values), pa.array(["", name])))
        mask = blank.to_numpy(zero_copy_only=False)
        if not mask.any():
            return np.empty(0, int)
        empty &= mask[array.indices.to_numpy()] if encoded else mask
        if not empty.any():
            break
    return np.flatnonzero(empty)
