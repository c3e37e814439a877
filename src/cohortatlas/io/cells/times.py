"""When something happened: as a date, a number of days, or an elapsed time."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.cohort.names import matching, words_in
from cohortatlas.errors import InputError
from cohortatlas.io.cells.dates import SECONDS_A_DAY, as_datetimes, as_days, holds_dates, read_days
from cohortatlas.io.cells.numbers import looks_numeric, read_numbers
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.source import REAL_DATES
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
NO_DATE = "a date such as 1900-01-01 or 9999-12-31 that stands for none, and read as missing"
FIRST_DAY, LAST_DAY = as_days(REAL_DATES)
# Day 0 of old Macs, of SAS and Stata, and of Unix, and OMOP's "no end". Each may also be real.
_STOCK_DAYS = as_days(
    np.array(["1904-01-01", "1960-01-01", "1970-01-01", "2099-12-31"], "datetime64[s]")
)


@dataclass(frozen=True)
class Times:
    days: np.ndarray
    """For each row; NaN if missing."""
    clock: Clock
    column: str

    def as_series(self) -> pd.Series:
        """Return dates and times, or else the numbers of days."""
        is_dated = self.clock in ("calendar", "empty")
        return pd.Series(as_datetimes(self.days) if is_dated else self.days)


def read_times(cells: Cells, table: Table, *, is_end: bool = False) -> Times:
    """Read a column of dates, of numbers of days, or of elapsed times such as 36:15.

    A placeholder is missing, but not among births, which may be shifted by centuries. At the end
    of follow-up, a late one means "not yet", and becomes LAST_DAY.
    """
    times = _as_written(cells, table)
    is_birth = matching(getattr(table.spec, "birth_date", ()), [cells.name])
    if times.clock != "calendar" or table.spec.edition < 3 or is_birth:
        return times
    if not (is_blank := _placeholders(times.days, cells, table)).any():
        return times
    is_open = is_blank & (times.days >= _STOCK_DAYS[-1] - 1) & is_end
    days = np.where(is_open, LAST_DAY, np.where(is_blank, np.nan, times.days))
    is_noted = any(change[:2] == (cells.name, NO_DATE) for change in table.changes)
    if (
        len(places := cells.spread(np.arange(len(cells.values)))[is_blank & ~is_open])
        and not is_noted
    ):
        table.note_change(cells, np.isin(np.arange(len(cells.values)), places), NO_DATE)
    return replace(times, days=days)


def _placeholders(days: np.ndarray, cells: Cells, table: Table) -> np.ndarray:
    """Return which dates lie beyond any record, or are heaped on a stock day far from the rest."""
    found = (days < FIRST_DAY) | (days >= LAST_DAY)
    first, last = np.fmin.reduce(days, initial=np.inf), np.fmax.reduce(days, initial=-np.inf)
    for day in _STOCK_DAYS[(first - 1 < _STOCK_DAYS) & (last + 1 > _STOCK_DAYS)]:
        # A time zone moves midnight to either side.
        if (is_stock := (days > day - 1) & (days < day + 1)).any():
            column = [_as_written(own, table).days for own in table.throughout(cells)]
            dates = np.concatenate(column[1:] or column)
            apart = np.abs(dates[(dates >= FIRST_DAY) & (dates < LAST_DAY)] - day)
            others = apart[apart >= 1]
            is_heaped = np.sum(apart < 1) > np.sum(others < 365)
            found |= is_stock & (is_heaped and len(others) > 0 and np.median(others) > 3_650)
    return found


def _as_written(cells: Cells, table: Table) -> Times:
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


def check_clock(clock: Clock, of_index: Clock, place: str, days: np.ndarray) -> None:
    """Raise an error if these times cannot be compared with the index date."""
    if (clock, of_index) == ("numbers", "calendar"):
        if np.isin(days[~np.isnan(days)], np.arange(1900, 2101)).mean() > 0.9:
            raise InputError(
                f"{place} holds years, and a year does not say which side of the index date it is "
                "on. Write them as dates, in the file or with the table's `recode`. A year's last "
                "day, as in `{2018: '2018-12-31'}`, lets no later record be a predictor.",
                public=True,
            )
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
