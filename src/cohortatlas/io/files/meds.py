"""A MEDS dataset's one long table, seen as patients, coded events and measurements."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from cohortatlas.cohort.spec import files_at
from cohortatlas.cohort.table_specs import DEATH_RECORDED, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.omop import CODED
from cohortatlas.io.files.source import REAL_DATES, Source, from_columns

_COLUMNS = ["subject_id", "time", "code", "numeric_value", "text_value"]
_LIFE_EVENTS = {"MEDS_BIRTH": "birth_date", "MEDS_DEATH": "death_date"}
# Such as ICD10CM/E11.9, DIAGNOSIS//ICD//9//25000 and ATC//A10BA02.
_IN_A_SYSTEM = r"(?:DIAGNOSIS/+)?(ICD/*(?:9|10)(?:CM)?|ATC)/+([^/]+)"
# Since edition 3, also such as ICD10:E11.9, ICD10GM/E11.9 and DX//ICD-10//E11.9//start.
_IN_ANY_SPELLING = (
    r"(?:(?:DIAGNOSIS|DX|CONDITION|DRUG|MEDICATION)/+)?"
    r"(ICD[/_-]*(?:9|10)[_-]?(?:CM|GM|WHO)?|ATC)(?:\.0)?[/:]+([^/]+)(?:/+start)?"
)
_PROCEDURE = r"(?:PROCEDURE/+ICD/*|ICD)(9|10)(?:Proc|PCS|(?=/))/+([^/]+)"
_SEXES = {"gender", "sex"}
_LONGEST_RESULT = 40
"""Longer text is a note."""


def open_meds(spec: TableSpec) -> Source:
    """Open one view of a MEDS dataset as a table."""
    if spec.view == "meds_subjects":
        frame = _subjects(spec)
        return from_columns(list(frame), [pa.array(frame[c], from_pandas=True) for c in frame])
    is_coded = spec.view != "meds_measurements"
    view = {"meds_events": _events, "meds_parents": _parents}.get(spec.view or "", _measurements)

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        for batch, describes_subject in _batches(spec):
            columns = view(batch, describes_subject, spec)
            yield [columns[position] for position in wanted]

    further = ["system"] if is_coded else ["numeric_value", "unit"]
    return Source([*_COLUMNS[:3], *further], batches)


def _batches(spec: TableSpec) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """Yield the rows, and whether each is a fact about its subject and not a clinical record."""
    for path in files_at(spec.path):
        file = pyarrow.parquet.ParquetFile(path, read_dictionary=["code"])
        if lacking := [name for name in _COLUMNS[:3] if name not in file.schema_arrow.names]:
            raise InputError(
                f"{path} is not MEDS data: it has no column '{lacking[0]}'.", public=True
            )
        names = [name for name in _COLUMNS if name in file.schema_arrow.names]
        names = [n for n in names if n != "text_value" or spec.view == "meds_measurements"]
        for read in file.iter_batches(2**20, columns=names):
            absent = {"numeric_value": pa.float32(), "text_value": pa.string()}
            columns = [read[n] if n in names else pa.nulls(len(read), absent[n]) for n in _COLUMNS]
            batch = pa.record_batch(columns, _COLUMNS)
            is_static = pc.is_null(batch["time"]).to_numpy(False)
            if spec.edition == 1:
                yield batch, is_static | _is(batch, "^MEDS_(BIRTH|DEATH)$")
                continue
            is_fact = is_static | _is(batch, "^(MEDS_(BIRTH|DEATH)|(?i:gender|sex))(/|$)")
            if spec.edition > 2:
                is_fact &= ~_is_in_a_system(batch, spec)
            # Datasets made from OMOP date these at birth. Recorded later, they are events.
            if (is_origin := _is(batch, "(?i)^(race|ethnicity)/") & ~is_static).any():
                is_fact |= is_origin & _is_at_birth(batch, path)
            yield batch, is_fact


def _is(batch: pa.RecordBatch, pattern: str) -> np.ndarray:
    codes = batch["code"]
    fits = pc.match_substring_regex(codes.dictionary, pattern)
    return fits.take(codes.indices).fill_null(False).to_numpy(False)


def _system_pattern(spec: TableSpec) -> str:
    return _IN_ANY_SPELLING if spec.edition > 2 else _IN_A_SYSTEM


def _is_in_a_system(batch: pa.RecordBatch, spec: TableSpec) -> np.ndarray:
    return _is(batch, f"(?i)^{_system_pattern(spec)}$")


def _is_at_birth(batch: pa.RecordBatch, path: Path) -> np.ndarray:
    is_birth = pc.starts_with(pc.field("code").cast("string"), "MEDS_BIRTH")
    births = pyarrow.parquet.read_table(path, columns=_COLUMNS[:2], filters=is_birth)
    own = births["time"].take(pc.index_in(batch["subject_id"], births["subject_id"]))
    return pc.equal(batch["time"], own).fill_null(False).to_numpy()


def _events(batch: pa.RecordBatch, is_fact: np.ndarray, spec: TableSpec) -> list[pa.Array]:
    is_event = pc.is_null(batch["numeric_value"], nan_is_null=spec.edition > 1).to_numpy(False)
    if spec.edition > 1:
        # A number beside a diagnosis is its rank, or the like.
        is_event |= _is_in_a_system(batch, spec)
    if getattr(spec, "flags_only", False):
        is_event = ~is_event  # the rows with a number, whose codes are no features
    rows = batch.filter(is_event & ~is_fact)
    return [*rows.columns[:2], *_codes_and_systems(rows["code"], spec)]


def _parents(batch: pa.RecordBatch, is_fact: np.ndarray, spec: TableSpec) -> list[pa.Array]:
    """Return each row once for each code that lies above its own, by the spec's `recode`."""
    above, rows = spec.recode.get("system", {}), batch.filter(~is_fact)
    lines = pa.array(map(above.get, rows["code"].dictionary.to_pylist()), "string")
    parents = pc.split_pattern(lines, "\n").take(rows["code"].indices)
    rows = rows.select(_COLUMNS[:2]).take(pc.list_parent_indices(parents))
    return [*rows.columns, *_codes_and_systems(parents.flatten().dictionary_encode(), spec)]


def _codes_and_systems(codes: pa.DictionaryArray, spec: TableSpec) -> list[pa.Array]:
    split = [code_and_system(code, spec) for code in codes.dictionary.to_pylist()]
    named = (pa.array([pair[end] for pair in split], "string") for end in (0, 1))
    return [values.take(codes.indices) for values in named]


def code_and_system(code: str, spec: TableSpec) -> tuple[str, str]:
    """Return such as E11.9 and ICD10CM for a MEDS code. Any other is in the system `meds`."""
    if parts := re.fullmatch(_system_pattern(spec), code, re.IGNORECASE):
        return parts[2], "icd10who" if parts[1].upper().endswith(("GM", "WHO")) else parts[1]
    if spec.edition > 1 and (parts := re.fullmatch(_PROCEDURE, code, re.IGNORECASE)):
        return parts[2], "icd9proc" if parts[1] == "9" else "icd10pcs"
    return code, "meds"


def _measurements(batch: pa.RecordBatch, is_fact: np.ndarray, spec: TableSpec) -> list[pa.Array]:
    """Return the rows with a number or a short text, with a number's own text taken for it."""
    has_value = pc.is_valid(batch["numeric_value"]).to_numpy(False)
    if spec.edition > 1:
        lengths = pc.utf8_length(batch["text_value"].cast("string")).fill_null(0).to_numpy()
        has_value = ~pc.is_null(batch["numeric_value"], nan_is_null=True).to_numpy(False)
        has_value |= (lengths > 0) & (lengths <= _LONGEST_RESULT)
        has_value &= ~is_fact & ~_is_in_a_system(batch, spec)
    rows = batch.filter(has_value)
    values, unit = rows["numeric_value"], pa.nulls(len(rows), "string")
    if spec.edition > 1:
        numbers = pc.if_else(pc.is_nan(values), None, values).dictionary_encode()
        text = rows["text_value"].cast("string")
        values = pc.coalesce(numbers.dictionary.cast("string").take(numbers.indices), text)
        is_number = pc.match_substring_regex(text, r"^[<>]?=?-?\d*\.?\d+$")
        unit = pc.if_else(pc.or_kleene(pc.is_valid(numbers), is_number), unit, CODED)
    return [*rows.columns[:2], rows["code"].cast("string"), values, unit]


def _subjects(spec: TableSpec) -> pd.DataFrame:
    """Birth, death, the first and last record, and a column for each kind of fact, as GENDER//F."""
    spans, facts = [], []
    for batch, is_fact in _batches(spec):
        times = batch.select(_COLUMNS[:2]).to_pandas()
        if spec.edition > 2:
            years = times["time"].dt.year
            times["time"] = times["time"].where(years.between(*pd.DatetimeIndex(REAL_DATES).year))
        times["record"] = times["time"].mask(is_fact)
        spans.append(times.groupby("subject_id").agg({"time": "max", "record": "min"}))
        facts.append(batch.filter(is_fact).to_pandas().astype({"code": "str"}))
    if not spans:
        raise InputError(f"{spec.path} is empty.", public=True)
    subjects = pd.concat(spans).groupby(level=0).agg({"time": "max", "record": "min"})
    subjects.columns = pd.Index(["last_record", "first_record"])
    rows = pd.concat(facts).set_index("subject_id")
    parts = rows["code"].str.extract(r"(?P<kind>[^/]*)/*(?P<level>.*)")
    for code, name in _LIFE_EVENTS.items():
        subjects[name] = rows["time"][parts["kind"] == code].groupby(level=0).min()
    dead = rows.index[parts["kind"] == "MEDS_DEATH"]
    subjects[DEATH_RECORDED] = subjects.index.isin(dead).astype(int)
    is_static = ~parts["kind"].isin(_LIFE_EVENTS).to_numpy()
    static, parts = rows[is_static], parts[is_static]
    kinds = parts["kind"].str.lower().replace(dict.fromkeys(_SEXES, "sex"))
    subjects["sex"] = pd.Series(dtype="str")
    is_category = static["numeric_value"].isna().to_numpy()
    # Such as Race/5, which must not pass for a number.
    is_coded = kinds.isin(["race", "ethnicity"]) & parts["level"].str.isdigit() & (spec.edition > 1)
    levels = parts["level"].mask(is_coded, static["code"])[is_category]
    if spec.edition > 2 and (is_bare := (levels == "").to_numpy()).any():
        levels[is_bare] = _texts(static["code"][is_category][is_bare], spec)
    levels = levels.replace("", "yes")
    for kind, values in levels.groupby(kinds[is_category].to_numpy()):
        subjects[kind] = values.sort_values().groupby(level=0).first()
    for code, values in static[~is_category].groupby("code")["numeric_value"]:
        subjects[code] = values.groupby(level=0).first()
    return subjects.reset_index()


def _texts(codes: pd.Series, spec: TableSpec) -> np.ndarray:
    """Return the text beside each subject's code, such as the F of GENDER. Text is slow to read."""
    import pyarrow.dataset

    data = pyarrow.dataset.dataset(files_at(spec.path))
    if "text_value" not in data.schema.names:
        return np.full(len(codes), "")
    keys = ["subject_id", "code"]
    rows = data.to_table([*keys, "text_value"], pc.field("code").isin(list(codes.unique())))
    texts = rows.to_pandas().dropna().astype({"code": "str"}).groupby(keys)["text_value"].first()
    return texts.reindex(pd.MultiIndex.from_arrays([codes.index, codes]), fill_value="").to_numpy()
