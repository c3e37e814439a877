"""Data frames in place of files. They go through the same reader, so the two cannot disagree."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.errors import InputError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private, temporary folder, whose path is left out of any error's message."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except InputError as error:
            message, public = (
                text.replace(f"{folder}/", "") for text in (str(error), error.public)
            )
            raise InputError(message, public=public) from None


def write_frame(frame: pd.DataFrame, stem: Path) -> Path:
    """Write a data frame as Parquet, and return its path. A named index becomes a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The data frame of {stem.name} has two columns named '{name}'.")
    # Parquet holds neither mixed objects nor categories such as the intervals of `pandas.cut`.
    as_text = [name for name, kind in frame.dtypes.items() if kind == np.dtype(object)]
    frame = frame.astype(dict.fromkeys(as_text, "str"))
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.rename_categories(str)
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
        elif isinstance(kind, pd.SparseDtype):
            frame[name] = frame[name].sparse.to_dense()
    frame.attrs = {}
    frame.to_parquet(path := stem.with_suffix(".parquet"), index=False)
    return path


def with_frames_as_files(entry: Any, stem: Path) -> Any:
    """Return a cohort's config entry, with a `path` in place of each table's `data`."""
    if isinstance(entry, pd.DataFrame):
        entry = {"data": entry}
    if isinstance(entry, list | tuple):
        return [with_frames_as_files(e, Path(f"{stem}_{n}")) for n, e in enumerate(entry, start=1)]
    if not isinstance(entry, Mapping):
        return entry
    written = {
        key: with_frames_as_files(
            value, stem.with_name(key) if key != "join" else Path(f"{stem}_join")
        )
        if key in ("patients", "events", "measurements", "join")
        else value
        for key, value in entry.items()
    }
    if "data" in written:
        if "path" in written or not isinstance(written["data"], pd.DataFrame):
            raise InputError(f"{stem.name} needs either `data`, a pandas data frame, or `path`.")
        # Or categories that are numbers, such as of sites, would be read as amounts.
        categories = dict.fromkeys(map(str, written["data"].select_dtypes("category")), "category")
        if categories and stem.name.startswith("patients"):
            written["types"] = categories | dict(written.get("types", {}))
        written["path"] = write_frame(written.pop("data"), stem)
    return written
