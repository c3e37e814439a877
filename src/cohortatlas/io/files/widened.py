"""Numbers stored in few bytes that some program widened, so that 5.7 became 5.699999809265137."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.source import SAMPLE_ROWS

_SINGLE_DIGITS = 6
"""Every decimal of this many digits survives single precision."""
_SHOWN_DIGITS = range(8, 15)
"""Exports may cut the noise short, as in 5.6999998."""
_DATE_OR_ID = r"\w[-/:]\d|^[^.,]{9,}$"
_LONG_DECIMAL = r"^-?\d{0,5}[.,]\d{4,}$"


def as_entered(cells: Cells) -> Cells:
    """Return the cells without the noise of single precision, be they numbers or text.

    Each value is judged alone, so a file may mix both kinds, and a batch changes nobody's value.
    """
    values = cells.values
    if pa.types.is_float64(values.type):
        numbers = values.to_numpy()
        entered = _without_noise(numbers)
        if entered is numbers:
            return cells
        return cells.with_values(pa.array(entered, from_pandas=True))
    if not cells.is_text or (pc.max(pc.binary_length(values)).as_py() or 0) <= _SHOWN_DIGITS[0]:
        return cells
    if pc.all(pc.match_substring_regex(values[:SAMPLE_ROWS], _DATE_OR_ID)).as_py():
        return cells  # spares the longest columns a search
    is_long = cells.matches(_LONG_DECIMAL)
    written = values.filter(is_long).combine_chunks()
    numbers = pc.replace_substring(written, ",", ".").cast("float64").to_numpy()
    if (entered := _without_noise(numbers)) is numbers:
        return cells
    text = pa.array(entered).cast("string")
    text = pc.if_else(pc.match_substring(written, ","), pc.replace_substring(text, ".", ","), text)
    text = pc.if_else(entered != numbers, text, written)
    return cells.with_values(pc.replace_with_mask(values.combine_chunks(), is_long, text))


def before_truncation(numbers: np.ndarray, length: int) -> np.ndarray:
    """Return the shortest decimals that SAS would cut to these numbers, to fit `length` bytes."""
    sizes = np.abs(numbers)
    # Sign and exponent take 12 bits, and the leading 1 is not stored. Transport files lose no more.
    limits = sizes + np.ldexp(1.0, np.frexp(sizes)[1] - (8 * length - 11))
    entered, pending = sizes.copy(), np.flatnonzero(np.isfinite(sizes))
    for unit in 10.0 ** np.arange(16):
        short = np.ceil(sizes[pending] * unit) / unit
        fits = short < limits[pending]
        entered[pending[fits]] = short[fits]
        pending = pending[~fits]
    return np.copysign(entered, numbers)


def _without_noise(numbers: np.ndarray) -> np.ndarray:
    """Return each widened number as the short decimal behind it; the same array if there is none."""
    sizes = np.abs(numbers)
    places = np.flatnonzero((sizes > 1e-8) & (sizes < 1e5) & (numbers.round(3) != numbers))
    long = numbers[places]
    unit = 10 ** (_SINGLE_DIGITS - 1 - np.floor(np.log10(sizes[places])))
    short = np.round(long * unit) / unit
    single = short.astype(np.float32).astype(float)
    is_widened = np.abs(long - single) <= 1e-14 * sizes[places]
    for digits in _SHOWN_DIGITS:
        finer = unit * 10 ** (digits - _SINGLE_DIGITS)
        is_widened |= long == np.round(single * finer) / finer
    is_widened &= short != long
    if not is_widened.any():
        return numbers
    entered = numbers.copy()
    entered[places[is_widened]] = short[is_widened]
    return entered
