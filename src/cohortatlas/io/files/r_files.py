"""R's data frames, with the classes of column that common packages give them."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil.tz import tzlocal

from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.source import Source, from_columns
from cohortatlas.io.files.statistical import labelled

R_FILES = {".rds", ".rda", ".rdata"}
Attributes = Mapping[str, Any]
_UNITS_A_DAY = {"secs": 86_400, "mins": 1_440, "hours": 24, "days": 1, "weeks": 1 / 7}


@dataclass(frozen=True)
class _Frame:
    columns: dict[str, Any]


@dataclass(frozen=True)
class _Labelled:
    values: pd.Series
    labels: dict[Any, str]


def open_r(spec: TableSpec) -> Source:
    """Open a data frame in an R file. Its reader is slow to import, so it is imported on use."""
    import rdata

    classes: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": lambda columns, _: _Frame(dict(columns)),
        "factor": partial(_factor, ordered=False),
        "ordered": partial(_factor, ordered=True),
        "Date": lambda days, _: _moments(_floats(days) * 86_400),
        "POSIXct": partial(_clock_times, spec=spec),
        "POSIXlt": _from_calendar_parts,
    }
    if spec.edition > 1:
        classes |= {"integer64": _integer64, "hms": _durations, "difftime": _durations}
        classes |= dict.fromkeys(["haven_labelled", "labelled"], _haven_labelled)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_file(spec.path)
            found = rdata.conversion.convert(parsed, classes, default_encoding=spec.encoding)
    except (NotImplementedError, ValueError, AssertionError) as error:
        raise InputError(
            f"Cannot read {spec.path} as an R data file: {error}",
            public=f"Cannot read {spec.path.name} as an R data file.",
        ) from error
    objects = found if isinstance(found, dict) else {spec.sheet or "": found}
    frames = {str(name): f for name, f in objects.items() if isinstance(f, _Frame)}
    name = find(spec.sheet, frames) if spec.sheet else next(iter(frames), None)
    if name is None:
        raise InputError(
            f"{spec.path} has no such data frame. It has: {', '.join(frames) or 'none'}.",
            public=f"{spec.path.name} has no such data frame.",
        )
    columns = dict(_flattened(frames[name], spec))
    return replace(from_columns(list(columns), list(columns.values())), sheets=list(frames))


def _flattened(frame: _Frame, spec: TableSpec, stem: str = "") -> Iterator[tuple[str, pa.Array]]:
    """Yield the columns. A matrix or data frame among them gives one for each of its own."""
    for own_name, column in frame.columns.items():
        name = f"{stem}{own_name}"
        if isinstance(column, _Frame):
            yield from _flattened(column, spec, f"{name}.")
        elif isinstance(column, _Labelled):
            labels = column.labels if spec.value_labels else None
            yield name, labelled(column.values.rename(name), labels, spec)
        elif isinstance(column, list | dict):
            cells = column.values() if isinstance(column, dict) else column
            items = (np.ravel(() if cell is None else cell).tolist() for cell in cells)
            yield name, pa.array(["; ".join(map(str, own)) for own in items], "string")
        elif np.ndim(column) == 2:
            matrix = _floats(column).T
            for number, own in enumerate(matrix, start=1):
                yield f"{name}.{number}" if len(matrix) > 1 else name, pa.array(own)
        else:
            yield name, pa.array(_plain(column), from_pandas=True)


def _plain(column: Any) -> Any:
    """Return a named vector without its names."""
    return column.data if hasattr(column, "dims") else column


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(_plain(values), float), np.nan)


def _factor(codes: Any, attributes: Attributes, *, ordered: bool) -> pd.Categorical:
    levels = [*np.ma.asarray(attributes["levels"], object).tolist(), None]
    positions = np.nan_to_num(_floats(codes), nan=0).astype(int) - 1
    known = [level for level in dict.fromkeys(levels) if level is not None]
    return pd.Categorical(np.array(levels, object)[positions], known, ordered=ordered)


def _integer64(values: Any, _: Attributes) -> pd.arrays.IntegerArray:
    """bit64 keeps whole numbers in the bits of doubles, with the least of them for NA."""
    numbers = np.array(_plain(values), np.float64).view(np.int64)
    return pd.arrays.IntegerArray(numbers, numbers == np.iinfo(np.int64).min)


def _durations(values: Any, attributes: Attributes) -> np.ndarray:
    return _floats(values) / _UNITS_A_DAY[str(attributes["units"][0])]


def _haven_labelled(values: Any, attributes: Attributes) -> _Labelled:
    column = pd.Series(_plain(values))
    column = column.mask(column.isin(np.ravel(attributes.get("na_values", []))))
    if (ends := attributes.get("na_range")) is not None:
        column = column.mask(column.between(*ends))
    named: Any = attributes.get("labels", ())
    if not hasattr(named, "coords"):
        return _Labelled(column, {})
    words = map(str, named.coords[named.dims[0]].data)
    return _Labelled(column, dict(zip(named.data.tolist(), words, strict=True)))


def _moments(seconds: np.ndarray) -> np.ndarray:
    """An infinite date, as `min` of none gives, is missing."""
    return np.where(np.isinf(seconds), np.nan, np.floor(seconds)).astype("datetime64[s]")


def _clock_times(values: Any, attributes: Attributes, spec: TableSpec) -> np.ndarray:
    """Return the times as their zone's clock showed them.

    R records no zone for local times. Dates then show themselves by all lying at one hour, give or
    take summer time. Other times are taken in this machine's zone, as R would take them.
    """
    seconds = _floats(values)
    zone: Any = str(attributes.get("tzone", [""])[0]) or spec.time_zone
    if not zone and spec.edition > 1:
        clocks = np.unique(seconds[np.isfinite(seconds)] % 86_400)
        spread = np.ptp(clocks) % 82_800 if len(clocks) else 0
        if len(clocks) <= 2 and spread in (0, 3_600) and not (clocks % 900).any():
            return _moments(np.floor(seconds / 86_400 + 13 / 24) * 86_400)
        zone = tzlocal()
    moments = pd.DatetimeIndex(_moments(seconds), tz="UTC")
    return moments.tz_convert(zone or "UTC").tz_localize(None).to_numpy()


def _from_calendar_parts(parts: Mapping[str, Any], _: Attributes) -> np.ndarray:
    year, month, day, hour, minute, second = (
        _floats(parts[name]) for name in ("year", "mon", "mday", "hour", "min", "sec")
    )
    starts = ((year - 70) * 12 + month).astype("datetime64[M]").astype("datetime64[s]")
    return starts + ((((day - 1) * 24 + hour) * 60 + minute) * 60 + second).astype("timedelta64[s]")
