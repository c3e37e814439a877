"""Ages in years: given as numbers or bands, or worked out from the date of birth."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from cohortatlas.io.cells.dates import as_datetimes, days_from_parts, holds_dates
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.cells.times import Times, read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

OLDEST = 125
_YEARS = r"(?: ?(?:years?|yrs?|y))?(?: old)?"
# Each spelling of a band, and the age that stands for it.
_BANDS = {
    rf"[\[(]?(\d+) ?(?:-|–|to|,) ?<?(\d+)[\])]?{_YEARS}": lambda low, high: (low + high) / 2,
    rf"(?:>=|≥) ?(\d+){_YEARS}": lambda low: low,
    rf"(\d+){_YEARS} ?(?:\+|(?:and|or) (?:over|older|above|more))?{_YEARS}": lambda low: low,
    rf"(?:>|over|above) ?(\d+){_YEARS}": lambda low: low + 1,
    rf"(?:<=?|≤|under|below) ?(\d+){_YEARS}": lambda high: high / 2,
}


def read_ages(cells: Cells, table: Table) -> tuple[np.ndarray, bool]:
    """Return each row's age, and whether any was a band."""
    is_band = cells.given & ~looks_numeric(cells)
    ages = read_numbers(cells.with_values(pc.if_else(is_band, None, cells.values)), table).copy()
    ages[is_band] = [_middle(str(band)) for band in cells.values.filter(is_band).to_pylist()]
    if (is_bad := is_band & np.isnan(ages)).any():
        cells.refuse(
            is_bad,
            "{value} is neither an age nor a band such as 25-39 or 85+. List it under `missing`, "
            "give its age under `recode`, or name a column of dates as `birth_date`.",
        )
    if (is_bad := (ages < 0) | (ages > OLDEST)).any():
        cells.refuse(
            is_bad,
            "{value} is not an age in years. List it under `missing`, or give its age under `recode`.",
        )
    return cells.spread(ages), bool(is_band.any())


def _middle(band: str) -> float:
    for pattern, age in _BANDS.items():
        if found := re.fullmatch(pattern, band.lower()):
            return age(*map(int, found.groups()))  # type: ignore[operator]
    return np.nan


def read_births(table: Table, names: Sequence[str]) -> Times:
    """Read the dates of birth. An unknown month or day is taken to be the middle one."""
    columns = [table.column(name) for name in names]
    if len(columns) == 1:
        first = columns[0]
        is_days = holds_dates(first) or not 1_000 < np.median(_known(first, table)) < 3_000
        if is_days:
            return read_times(first, table)
    parts = np.full((3, table.n_rows), np.nan)
    for position, cells in enumerate(columns):
        parts[position] = cells.spread(read_numbers(cells, table))
    year, month, day = parts
    day = np.where(np.isnan(month), 1, np.nan_to_num(day, nan=15))
    days = days_from_parts(year, np.nan_to_num(month, nan=7), day)
    if (is_bad := ~np.isnan(year) & (np.isnan(days) | (year < 1800) | (year > 2300))).any():
        columns[0].refuse_row(
            int(is_bad.argmax()),
            "{value} gives no date of birth. Correct it or list it under `missing`.",
        )
    return Times(days, "calendar", names[0])


def _known(cells: Cells, table: Table) -> np.ndarray:
    numbers = read_numbers(cells, table)
    return numbers[~np.isnan(numbers)] if cells.given.any() else np.zeros(1)


def completed_years(births: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return birthdays passed by each day."""

    def as_digits(when: np.ndarray) -> np.ndarray:
        date = as_datetimes(np.nan_to_num(when)).astype("datetime64[D]")
        month = date.astype("datetime64[M]")
        return month.astype(int) * 31 + (date - month).astype(int)

    years = (as_digits(days) - as_digits(births)) // (12 * 31)
    return np.where(np.isnan(births + days), np.nan, years)
