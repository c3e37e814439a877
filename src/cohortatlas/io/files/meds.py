"""A MEDS dataset's one long table, seen as patients, coded events and measurements."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from cohortatlas.cohort.spec import files_at
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.files.source import Source, from_columns

_COLUMNS = ["subject_id", "time", "code", "numeric_value"]
_LIFE_EVENTS = {"MEDS_BIRTH": "birth_date", "MEDS_DEATH": "death_date"}
# Such as ICD10CM/E11.9, DIAGNOSIS//ICD//9//25000 and ATC//A10BA02.
_IN_A_SYSTEM = re.compile(r"(?:DIAGNOSIS/+)?(ICD/*(?:9|10)(?:CM)?|ATC)/+([^/]+)", re.IGNORECASE)
_SEXES = {"gender", "sex"}


def open_meds(spec: TableSpec) -> Source:
    """Open one view of a MEDS dataset as a table."""
    if spec.view == "meds_subjects":
        frame = _subjects(spec.path)
        return from_columns(list(frame), [pa.array(frame[c], from_pandas=True) for c in frame])
    coded = spec.view == "meds_events"

    def batches(wanted: list[int]) -> Iterator[list[pa.Array]]:
        for batch in _batches(spec.path):
            has_value = pc.is_valid(batch["numeric_value"])
            is_event = pc.invert(pc.or_(has_value, _describes_subject(batch)))
            rows = batch.filter(is_event if coded else has_value)
            columns = (
                [*rows.columns[:2], *_code_and_system(rows["code"])] if coded else rows.columns
            )
            yield [columns[position] for position in wanted]

    return Source([*_COLUMNS[:3], "system"] if coded else _COLUMNS, batches)


def _batches(folder: Path) -> Iterator[pa.RecordBatch]:
    for path in files_at(folder):
        file = pyarrow.parquet.ParquetFile(path)
        if lacking := [name for name in _COLUMNS[:3] if name not in file.schema_arrow.names]:
            raise InputError(
                f"{path} is not MEDS data: it has no column '{lacking[0]}'.", public=True
            )
        names = [name for name in _COLUMNS if name in file.schema_arrow.names]
        for batch in file.iter_batches(2**20, columns=names):
            values = batch[3] if len(names) == 4 else pa.nulls(len(batch), pa.float32())
            columns = [batch["subject_id"], batch["time"], batch["code"].cast("string"), values]
            yield pa.record_batch(columns, _COLUMNS)


def _describes_subject(batch: pa.RecordBatch) -> pa.Array:
    return pc.or_(pc.is_null(batch["time"]), pc.is_in(batch["code"], pa.array(_LIFE_EVENTS)))


def _code_and_system(codes: pa.Array) -> tuple[pa.Array, pa.Array]:
    encoded = codes.dictionary_encode()
    found = [(code, _IN_A_SYSTEM.fullmatch(code)) for code in encoded.dictionary.to_pylist()]
    bare = pa.array([parts[2] if parts else code for code, parts in found], "string")
    systems = pa.array([parts[1] if parts else "meds" for _, parts in found], "string")
    return bare.take(encoded.indices), systems.take(encoded.indices)


def _subjects(folder: Path) -> pd.DataFrame:
    """Birth, death and the last record; and a column for each kind of static code, as GENDER//F."""
    lasts, facts = [], []
    for batch in _batches(folder):
        lasts.append(batch.select(_COLUMNS[:2]).to_pandas().groupby("subject_id")["time"].max())
        facts.append(batch.filter(_describes_subject(batch)).to_pandas())
    if not lasts:
        raise InputError(f"{folder} is empty.", public=True)
    subjects = pd.concat(lasts).groupby(level=0).max().to_frame("last_record")
    rows = pd.concat(facts).set_index("subject_id")
    for code, name in _LIFE_EVENTS.items():
        subjects[name] = rows["time"][rows["code"] == code].groupby(level=0).min()
    static = rows[~rows["code"].isin(_LIFE_EVENTS)]
    parts = static["code"].str.extract(r"(?P<kind>[^/]*)/*(?P<level>.*)")
    kinds = parts["kind"].str.lower().replace(dict.fromkeys(_SEXES, "sex"))
    subjects["sex"] = pd.Series(dtype="str")
    is_category = static["numeric_value"].isna().to_numpy()
    levels = parts["level"].replace("", "yes")[is_category]
    for kind, values in levels.groupby(kinds[is_category].to_numpy()):
        subjects[kind] = values.sort_values().groupby(level=0).first()
    for code, values in static[~is_category].groupby("code")["numeric_value"]:
        subjects[code] = values.groupby(level=0).first()
    return subjects.reset_index()
