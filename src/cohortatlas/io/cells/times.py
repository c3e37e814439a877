"""When something happened: as a date, a number of days, or an elapsed time."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import words_in
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import SECONDS_A_DAY, as_days, holds_dates, read_days
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

Clock = Literal["calendar", "numbers", "index", "empty"]
"""Days since 1970; days since a start that the files share; days since the index; or no values."""
EXCEL_START = "1899-12-30"
_ELAPSED = (
    r"^(?:(?P<days>-?\d+) days?,? +\+?)?(?P<sign>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"
)
# As in `admitdate`, but not in `candidate`, `exudate`, `validated` or `cost to date`.
_DATE_HEADER = re.compile(
    r"\b(do[bd]|dt|born)\b|(?<!\w to )\bdate|(?<=[^ iu])(?<!\bse)(?<!\bman)date(s|time|\d+)?\b"
)
_MAY_BE_DATE_HEADER = re.compile(r".* (on|at|to date)")
_SAMPLE = 1000


@dataclass(frozen=True)
class Times:
    days: np.ndarray
    """For each row; NaN if missing."""
    clock: Clock
    column: str


def read_times(cells: Cells, table: Table) -> Times:
    """Read a column of dates, of numbers of days, or of elapsed times such as 36:15."""
    if cells.values.null_count == len(cells.values):
        return Times(np.full(len(cells.spread(cells.given)), np.nan), "empty", cells.name)
    sample = cells.with_values(cells.values.drop_null()[:_SAMPLE])
    if cells.is_text and sample.matches(_ELAPSED).mean() > 0.5:
        numbers = _elapsed_days(cells)
    elif holds_dates(sample) or looks_numeric(sample).mean() <= 0.5:
        return Times(read_days(cells, table), "calendar", cells.name)
    else:
        numbers = read_numbers(cells, table)
    start = start_of_days(cells.name, numbers, table)
    if start in (None, "index"):
        return Times(cells.spread(numbers), "index" if start else "numbers", cells.name)
    return Times(
        cells.spread(numbers + as_days(np.array(start, "datetime64[s]"))), "calendar", cells.name
    )


def start_of_days(name: str, numbers: np.ndarray, table: Table) -> str | None:
    """Return the day from which a column's numbers count, if the config or the numbers say.

    Counted from 1960 or 1970, as other programs do, Excel's serial dates would lie years ahead.
    """
    if table.spec.days_since or table.is_new or not may_be_serial_dates(name, numbers):
        return table.spec.days_since
    if 27_000 <= np.nanmax(numbers) <= 50_000:
        table.inferred["days_since"] = EXCEL_START
    return table.inferred.get("days_since")


def may_be_serial_dates(name: str, numbers: np.ndarray) -> bool:
    """Return whether a column is headed as dates, and holds numbers too large to be years."""
    words = words_in(name)
    is_sure = bool(_DATE_HEADER.search(words))
    if not (is_sure or _MAY_BE_DATE_HEADER.fullmatch(words)) or "days" in words.split():
        return False
    if np.isnan(numbers).all():
        return False
    low, middle, high = np.nanquantile(numbers, [0.05, 0.5, 0.95])
    # Amounts vary severalfold; dates, which count from long ago, do not.
    return bool(5_000 < middle < 100_000 and (is_sure or high < 2 * low))


def fixed_days(setting: str) -> float:
    """Return the days that a setting such as `0`, `1.5` or `24:00` stands for."""
    hours, colon, minutes = setting.removeprefix("-").partition(":")
    days = (float(hours) + float(minutes) / 60) / 24 if colon else float(hours)
    return -days if setting.startswith("-") else days


def check_clock(clock: Clock, of_index: Clock, place: str) -> None:
    """Raise an error if times cannot be compared with the index date."""
    if (clock, of_index) == ("numbers", "calendar"):
        raise InputError(
            f"{place} holds numbers, and a number is not a date like the index date. Say what they "
            "count from in its table: `days_since: index`, or a date, such as "
            f"`days_since: {EXCEL_START}` for Excel and 1960-01-01 for SAS and Stata.",
            public=True,
        )
    if (clock, of_index) == ("calendar", "numbers"):
        raise InputError(
            f"{place} holds dates, but the index date is a number. Make `index_date` a date or a "
            "column of dates, and give each table of days `days_since: index`.",
            public=True,
        )


def _elapsed_days(cells: Cells) -> np.ndarray:
    if (is_bad := cells.given & ~cells.matches(_ELAPSED)).any():
        cells.refuse(
            is_bad, "{value} is not an elapsed time such as 36:15. List it under `missing`."
        )
    found = pc.extract_regex(cells.values.fill_null("0:00"), _ELAPSED).combine_chunks()
    days, hours, minutes, seconds = (
        pc.utf8_lpad(found.field(part), 1, "0").cast(pa.float64()).to_numpy()
        for part in ("days", "hours", "minutes", "seconds")
    )
    sign = np.where(pc.equal(found.field("sign"), "-").to_numpy(False), -1, 1)
    elapsed = days + sign * (hours * 3600 + minutes * 60 + seconds) / SECONDS_A_DAY
    return np.where(cells.given, elapsed, np.nan)
