"""Dates in their usual spellings, as days since 1970. Times are kept as the clock showed them."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table

SECONDS_A_DAY = 86_400
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_WEEKDAY = r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:[T:_]|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
_SPELLINGS = {
    name: _WEEKDAY + date + _TIME
    for name, date in {
        "year first": rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|{_NAME})[-/.](?P<day>\d\d?)",
        "digits": r"(?P<year>(?:1[89]|2[012])\d\d|0001|1753|9999)(?P<month>[01]\d)(?P<day>[0-3]\d)",
        "day, name": rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>{_NAME})[-/., ]*{_YEAR}",
        "name, day": rf"(?P<month>{_NAME})[-/. ]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-/., ]+{_YEAR}",
        "unordered": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    }.items()
}
# Too coarse to use as dates, but no more fit to be categories.
_PARTIAL = rf"(?i)^((19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?/(19|20)\d\d|{_NAME}[- ]\d{{2,4}})$"
_CLOCK = r"(?i)^\d\d?:\d\d(:\d\d)?( ?[ap]m)?$"
_SAMPLE = 1000


def holds_dates(cells: Cells) -> bool:
    """Return whether most of the first values are dates or times, in any spelling."""
    if not cells.is_text:
        kind = cells.values.type
        if pa.types.is_integer(kind):
            return holds_dates(cells.with_values(cells.values[:_SAMPLE].cast("string")))
        return pa.types.is_temporal(kind)
    sample = cells.with_values(cells.values[:_SAMPLE].drop_null())
    if not sample.matches(
        r"\d[-/.:]\d.*[-/.:]|\d[-/:]\d|\d{8}|\d.*[A-Za-z]{3}|[A-Za-z]{3}.*\d"
    ).any():
        return False
    found = {name: sample.matches(pattern) for name, pattern in _SPELLINGS.items()}
    if found.pop("digits").all():
        return True
    return np.any([*found.values(), sample.matches(f"{_PARTIAL}|{_CLOCK}")], axis=0).mean() > 0.5


def read_days(cells: Cells, table: Table) -> np.ndarray:
    """Return, for each row, days since 1970 as a float; NaN if missing."""
    if cells.is_text or pa.types.is_temporal(cells.values.type):
        with suppress(pa.ArrowInvalid):
            cells.values[:_SAMPLE].cast(pa.timestamp("us"), safe=False)
            stamps = cells.values.cast(pa.timestamp("us"), safe=False).cast("int64")
            return cells.spread(stamps.to_numpy() // 10**6 / SECONDS_A_DAY)
    cells = cells.as_text()
    days = np.full(len(cells.values), np.nan)
    for spelling in _SPELLINGS:
        places, parts = _parts(cells, spelling)
        if len(places):
            days[places] = _days(_ordered(parts, spelling, places, cells, table))
    if (is_bad := cells.given & np.isnan(days)).any():
        cells.refuse(
            is_bad,
            "{value} is not a date. Write it like 2024-12-31, list it under `missing`, or check "
            "the table's `date_order`. For numbers of days, set its `days_since`.",
        )
    return cells.spread(days)


def as_datetimes(days: np.ndarray) -> np.ndarray:
    """Convert days since 1970 to dates and times."""
    return np.round(days * SECONDS_A_DAY).astype("datetime64[s]")


def as_days(datetimes: np.ndarray) -> np.ndarray:
    """Convert dates and times to days since 1970."""
    return (datetimes - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def days_from_parts(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Return days since 1970 from years, months and days; NaN if there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = as_days(months.astype("datetime64[s]")) + day - 1
    is_real = (month >= 1) & (month <= 12) & (as_datetimes(days).astype("datetime64[M]") == months)
    return np.where(is_real, days, np.nan)


def _parts(cells: Cells, spelling: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Which values have this spelling, and their parts as numbers."""
    found = pc.extract_regex(cells.values, _SPELLINGS[spelling])
    is_found = pc.is_valid(found)
    text = pa.Table.from_struct_array(found.filter(is_found).combine_chunks())
    parts = {"short_year": pc.equal(pc.utf8_length(text["year"]), 2).to_numpy()}
    for name in text.column_names:
        cell = pc.utf8_lower(text[name])
        if name in ("month", "half"):
            words = pa.array(["", *(_MONTHS if name == "month" else ["am", "pm"])])
            named = pc.index_in(pc.utf8_slice_codeunits(cell, 0, 3), words).cast("string")
            cell = pc.coalesce(named, cell)
        parts[name] = pc.utf8_lpad(cell, 1, "0").cast("int32").to_numpy()
    return np.flatnonzero(is_found), pd.DataFrame(parts)


def _ordered(
    parts: pd.DataFrame, spelling: str, places: np.ndarray, cells: Cells, table: Table
) -> pd.DataFrame:
    """Settle what the spelling leaves open: the order of the parts, and the century."""
    spec, short = table.spec, parts["short_year"].to_numpy()
    here = np.isin(np.arange(len(cells.values)), places)
    if short.any() and not (spec.latest_year and (spec.date_order or spelling != "unordered")):
        cells.refuse(
            np.isin(np.arange(len(here)), places[short]),
            "{value} does not say its century. Write years in full, or set `latest_year` and "
            "`date_order` (dmy, mdy or ymd) for this table.",
        )
    if spelling == "unordered":
        order = spec.date_order or _order_shown(parts, cells) or _order_in(table, cells)
        if order is None and (parts["day"] != parts["month"]).any():
            cells.refuse(
                here,
                "{value} may have the day or the month first. Set `date_order: dmy` or "
                "`date_order: mdy` for this table.",
            )
        if order:
            table.inferred["date_order"] = order
        swapped = {"mdy": "month", "ymd": "year"}.get(order or "", "day")
        parts = parts.rename(columns={"day": swapped, swapped: "day"})
    if spec.latest_year:
        in_full = spec.latest_year - (spec.latest_year - parts["year"]) % 100
        parts = parts.assign(year=in_full.where(short, parts["year"]))
    return parts


def _order_shown(parts: pd.DataFrame, cells: Cells) -> str | None:
    day_first, month_first = (parts["day"] > 12).sum(), (parts["month"] > 12).sum()
    if day_first or month_first:
        return "dmy" if day_first >= month_first else "mdy"
    # Nobody who puts the month first writes dots.
    return "dmy" if cells.matches(r"^\d\d?\.\d\d?\.").sum() == len(parts) > 0 else None


def _order_in(table: Table, unclear: Cells) -> str | None:
    """The order that the column's other rows show, or else the other columns."""

    def order_of(cells: Cells) -> str | None:
        return _order_shown(_parts(cells, "unordered")[1], cells) if cells.is_text else None

    if order := next(filter(None, map(order_of, table.throughout(unclear))), None):
        return order
    shown = {order_of(cells) for cells in map(table.column, table.names) if holds_dates(cells)}
    shown = (shown | {table.inferred.get("date_order")}) - {None}
    return shown.pop() if len(shown) == 1 else None


def _days(parts: pd.DataFrame) -> np.ndarray:
    hour = np.where(parts["half"] > 0, parts["hour"] % 12 + 12 * (parts["half"] - 1), parts["hour"])
    seconds = hour * 3600 + parts["minute"].to_numpy() * 60 + parts["second"].to_numpy()
    days = days_from_parts(*(parts[name].to_numpy(float) for name in ("year", "month", "day")))
    return np.where(
        seconds <= SECONDS_A_DAY, (days * SECONDS_A_DAY + seconds) / SECONDS_A_DAY, np.nan
    )
