"""SAS, Stata and SPSS files. Their reader is slow to import, so it is imported on use."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.names import find
from cohortatlas.cohort.table_specs import TableSpec, setting_for
from cohortatlas.errors import InputError
from cohortatlas.io.files.sheets import cell_text
from cohortatlas.io.files.source import VALUE_LABELS, Source
from cohortatlas.io.files.widened import before_truncation

READSTAT = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}
_SAS = (".sas7bdat", ".xpt")
# The display formats by which Stata, SAS and SPSS mark a number as a time, or else as a date.
_TIMES = re.compile(
    r"%-?t[cC].*|(DATETIME|DATEAMPM|MDYAMPM|NLDATM|DTDATE|(E|B|IS)8601D[TZN]|YMDHMS).*"
)
_DATES = re.compile(
    r"%-?t?d.*|([AEJS]?DATE|DDMMYY|MMDDYY|YYMM|MMYY|MONYY|YYMON|YYQ|WEEKDAT|WORDDAT|JULIAN|NLDATE"
    r"|EURDF|(E|B|IS)8601DA|MOYR|QYR|WKYR).*"
)
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}
_NO_ANSWER = re.compile(
    r"refus|know|missing|declin|applicable|answer|asked|ascertain|recorded|stated|^n/?a$|^dk",
    re.IGNORECASE,
)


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
        shown = set(formats.values())
        times = [form for form in shown if _TIMES.fullmatch(form)]
        dates = [form for form in shown if _DATES.fullmatch(form) and form not in times]
        frame, _ = read(usecols=names, extra_datetime_formats=times, extra_date_formats=dates)
        labels = about.variable_value_labels if spec.value_labels else {}
        yield [labelled(as_meant(frame.pop(n)), labels.get(n), spec) for n in names]

    def as_meant(column: pd.Series) -> pd.Series:
        if months := _STATA_MONTHS.get(formats.get(column.name, "")[:3]):
            starts = (column.to_numpy(float) * months - 120).astype("datetime64[M]")
            return pd.Series(starts.astype("datetime64[s]"), name=column.name)
        if spec.edition == 1 or column.dtype != float:
            return column
        # Widened as it stands, a 5.7 that was stored in few bytes would be 5.6999998 or less.
        length = about.variable_storage_width[column.name]
        if spec.path.suffix.lower() in _SAS and length < 8:
            return pd.Series(before_truncation(column.to_numpy(), length), name=column.name)
        is_single = about.readstat_variable_types[column.name] == "float"
        return column.astype("float32") if is_single else column

    about = read(metadataonly=True)[1]
    header = about.column_names
    formats = {n: f for n, f in about.original_variable_types.items() if f and spec.edition > 1}
    return Source(header, batches)


def labelled(column: pd.Series, labels: Mapping[Any, str] | None, spec: TableSpec) -> pa.Array:
    """Return the column with labels in place of its codes, in the codes' order.

    A scale that is labelled only here and there keeps its numbers.
    """
    if not labels:
        return pa.array(column, from_pandas=True)
    values = sorted(column.dropna().unique().tolist())
    if spec.edition > 1 and pd.api.types.is_numeric_dtype(column):
        labels = _meant_as_words(values, labels, str(column.name), spec)
        if not labels.keys() & set(values):
            return pa.array(column, from_pandas=True)
    words = {value: labels.get(value, cell_text(value)) for value in values}
    levels = list(dict.fromkeys(words.values()))
    return pa.array(pd.Categorical(column.map(words), levels, ordered=True), VALUE_LABELS)


def _meant_as_words(
    values: list[float], labels: Mapping[float, str], name: str, spec: TableSpec
) -> Mapping[float, str]:
    """Return all of a category's labels, or those of a scale that stand for no answer."""
    name = setting_for(name, spec.rename) or name
    bare = [value for value in values if value not in labels]
    declared = setting_for(name, spec.types)
    if declared not in (None, "number") or setting_for(name, spec.yes_no) is not None:
        return labels
    has_ends_only = bare and not any(bare[0] < value < bare[-1] for value in labels)
    is_between = bare and min(labels) < bare[0] and bare[-1] < max(labels)
    if not declared and len(bare) <= len(values) / 2 and not (has_ends_only and is_between):
        return labels
    named = [
        *(setting_for(name, spec.recode) or {}),
        *(w for ws in spec.missing.values() for w in ws),
    ]

    def is_no_answer(value: float, label: str) -> bool:
        is_apart = bool(bare) and (value < 0 <= bare[0] or value > np.max(bare) + 1)
        is_code = is_apart and re.fullmatch(r"-\d+|9+[5-9]|7{2,}|8{2,}", cell_text(float(value)))
        return bool(find(label, named) or _NO_ANSWER.search(label) or is_code)

    return {value: label for value, label in labels.items() if is_no_answer(value, label)}
