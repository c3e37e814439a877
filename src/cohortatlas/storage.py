"""Dataclasses on disk as JSON, Parquet and safetensors. Nothing is pickled, so loading runs no code.

Fields may be arrays, data frames, settings, further dataclasses, plain values, and lists, tuples
and dicts (with text keys) of these.
"""

import dataclasses
import json
import math
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow.parquet
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, TypeAdapter

T = TypeVar("T")

CONTENTS = "contents.json"
ARRAYS = "arrays.safetensors"
LARGE_CELLS, PARTS_OF_A_LARGE_FRAME = 20_000_000, 16


def save(value: object, folder: Path | str) -> None:
    """Write a value into a folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}
    frames: dict[str, pd.DataFrame] = {}

    def to_json(part: Any) -> object:
        if isinstance(part, np.ndarray):
            arrays[key := str(len(arrays))] = np.asarray(part, order="C")
            return {"$array": key}
        if isinstance(part, pd.DataFrame):
            frames[key := f"{len(frames)}.parquet"] = part
            return {"$frame": key}
        if isinstance(part, np.generic):
            return part.item()
        if isinstance(part, BaseModel):
            return part.model_dump(mode="json")
        return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}

    contents = json.dumps(value, default=to_json)
    for name, frame in frames.items():
        # Parquet counts rows by its columns, so a frame with none must have its index written.
        frame.to_parquet(folder / name, index=frame.columns.empty or None)
    safetensors.numpy.save_file(arrays, folder / ARRAYS)
    (folder / CONTENTS).write_text(contents, encoding="utf-8")


def load(kind: type[T], folder: Path | str) -> T:
    """Read what `save` wrote.

    Args:
        kind: The value's type, such as a dataclass or a list of them.
        folder: Where it was saved.

    Returns:
        The value, checked against its type.
    """
    folder = Path(folder)
    arrays = safetensors.numpy.load_file(folder / ARRAYS)

    def from_json(part: dict[str, Any]) -> object:
        if part.keys() == {"$array"}:
            return arrays[part["$array"]]
        if part.keys() == {"$frame"}:
            return _read_frame(folder / Path(part["$frame"]).name)
        return part

    contents = json.loads((folder / CONTENTS).read_text(encoding="utf-8"), object_hook=from_json)
    # pydantic takes a config for a container of dataclasses, but not for a bare one.
    return _adapter(list.__class_getitem__(kind)).validate_python([contents])[0]


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))


def _read_frame(path: Path) -> pd.DataFrame:
    """Read a large frame in parts, since Arrow's copy of the whole is larger than the frame."""
    with pyarrow.parquet.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        names = [name for name in schema.names if name not in index]
        if n_rows * len(names) < LARGE_CELLS:
            return file.read().to_pandas()
    size = math.ceil(len(names) / PARTS_OF_A_LARGE_FRAME)
    parts = (names[first : first + size] for first in range(0, len(names), size))
    return pd.concat([pd.read_parquet(path, columns=part) for part in parts], axis=1)
