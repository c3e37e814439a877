"""SAS, Stata, SPSS and R files. Their readers are slow to import, so each is imported on use."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.sheets import cell_text
from cohortatlas.io.files.source import Source, from_columns

READSTAT = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}
R_FILES = {".rds", ".rda", ".rdata"}


def open_readstat(spec: TableSpec) -> Source:
    """Open a SAS, Stata or SPSS file."""
    import pyreadstat

    def read(**options: Any) -> Any:
        reader = getattr(pyreadstat, READSTAT[spec.path.suffix.lower()])
        # These files record their own encoding, which the default must not override.
        encoding = None if spec.encoding == "utf-8" else spec.encoding
        try:
            return reader(str(spec.path), encoding=encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(
                f"Cannot read {spec.path}: {error}", public=f"Cannot read {spec.path.name}."
            ) from error

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        names = [header[position] for position in wanted]
        frame, about = read(usecols=names)
        labels = about.variable_value_labels if spec.value_labels else {}
        yield [_labelled(frame.pop(name), labels.get(name)) for name in names]

    header = read(metadataonly=True)[1].column_names
    return Source(header, batches)


def _labelled(column: pd.Series, labels: Mapping[object, str] | None) -> pa.Array:
    if labels:
        column = column.map(lambda value: labels.get(value, cell_text(value)), na_action="ignore")
    return pa.array(column, from_pandas=True)


def open_r(spec: TableSpec) -> Source:
    """Open a data frame in an R file."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": _clock_times,
    }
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
    frames = {str(name): f for name, f in objects.items() if isinstance(f, pd.DataFrame)}
    name = find(spec.sheet, frames) if spec.sheet else next(iter(frames), None)
    if name is None:
        raise InputError(
            f"{spec.path} has no such data frame. It has: {', '.join(frames) or 'none'}.",
            public=f"{spec.path.name} has no such data frame.",
        )
    columns = [pa.array(column, from_pandas=True) for _, column in frames[name].items()]
    return from_columns(list(map(str, frames[name])), columns)


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, float), np.nan)


def _clock_times(seconds: Any, attributes: Mapping[str, Any]) -> pd.DatetimeIndex:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None)
