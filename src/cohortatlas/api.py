"""Saved models from Python.

>>> model = load("results/private/falls/model")
>>> model.apply(patients="new.csv", events=["diagnoses.csv"])
"""

import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.errors import InputError
from cohortatlas.io.new_patients import read_new_patients
from cohortatlas.io.tables.events import full_codes
from cohortatlas.io.tables.measurements import joined
from cohortatlas.models import Manifest, Model, load_model, read_manifest

__all__ = ["InputError", "SavedModel", "load"]

Table: TypeAlias = Path | str | pd.DataFrame


@dataclass(frozen=True)
class SavedModel:
    manifest: Manifest
    fitted: Model
    """The method's own model, with its weights, map or tree."""

    def apply(
        self,
        patients: Table | None = None,
        events: Table | Sequence[Table] = (),
        measurements: Table | Sequence[Table] = (),
        index_date: str | None = None,
    ) -> pd.DataFrame:
        """The columns of patients.parquet for new patients, in their order.

        Give a file or a data frame for each training table, in the config's order.
        `index_date` takes the place of the training cohort's, if that had one.
        """
        parts = self.apply_in_parts(patients, events, measurements, index_date)
        return pd.concat(parts, ignore_index=True)

    def apply_in_parts(
        self,
        patients: Table | None = None,
        events: Table | Sequence[Table] = (),
        measurements: Table | Sequence[Table] = (),
        index_date: str | None = None,
    ) -> Generator[pd.DataFrame, None, None]:
        """The same rows, some at a time. A mistake in the files may show only in a later part."""
        rehearsal = _Rehearsal.of(self.fitted, self.manifest.cohort)
        with _scratch_folder() as folder:
            for cohort in read_new_patients(
                self.manifest.cohort,
                None if patients is None else _as_file(patients, folder / "patients"),
                _as_files(events, folder / "events"),
                _as_files(measurements, folder / "measurements"),
                index_date,
                wanted=with_sources(list(rehearsal.wanted), rehearsal),
            ):
                self._require(rehearsal.needed, cohort)
                identity = pd.DataFrame({"id": cohort.ids, "split": "new"})
                answers = self.fitted.predict(cohort).reset_index(drop=True)
                yield pd.concat([identity, answers], axis=1)

    def _require(self, columns: Iterable[str], cohort: Cohort) -> None:
        absent = [name for name in columns if not cohort.has(name)]
        if lacking := [source for name in absent for source in self._absent_sources(name, cohort)]:
            names = ", ".join(f"'{name}'" for name in dict.fromkeys(lacking))
            raise InputError(f"The model needs columns that these tables lack: {names}.")

    def _absent_sources(self, name: str, cohort: Cohort) -> list[str]:
        """A flag is absent because the columns that define it are."""
        flags = self.manifest.cohort.flags
        flag = find(name, flags)
        absent = (
            [source for source in flags[flag].sources() if not cohort.has(source)] if flag else []
        )
        return [s for source in absent for s in self._absent_sources(source, cohort)] or [name]


def load(folder: Path | str) -> SavedModel:
    """Open a model folder, such as results/private/<analysis>/model. This runs no code from it."""
    return SavedModel(read_manifest(folder), load_model(folder))


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from None


def _as_files(tables: Table | Sequence[Table], stem: Path) -> list[Path]:
    listed = [tables] if isinstance(tables, Path | str | pd.DataFrame) else tables
    return [_as_file(table, Path(f"{stem}_{number}")) for number, table in enumerate(listed, 1)]


def _as_file(table: Table, stem: Path) -> Path:
    """Data frames go through the same reader as files, so the two cannot disagree."""
    if not isinstance(table, pd.DataFrame):
        return Path(table)
    mixed = {name: "str" for name, kind in table.dtypes.items() if kind == np.dtype(object)}
    table.astype(mixed).to_parquet(path := stem.with_suffix(".parquet"), index=False)
    return path


@dataclass(frozen=True)
class _Rehearsal(Cohort):
    """One patient of whom nothing is known, who notes which columns a model asks for."""

    needed: dict[str, None] = field(default_factory=dict)
    wanted: dict[str, None] = field(default_factory=dict)
    """Those, and the columns that it reads only if they are there."""

    @classmethod
    def of(cls, model: Model, spec: CohortSpec) -> Self:
        identity = pd.DataFrame({"id": ["1"], "person": ["1"]})
        no_measurements = joined([], [], has_index=False)
        rehearsal = cls(spec, identity, identity[[]], full_codes([], 1), no_measurements, [])
        model.predict(rehearsal)
        return rehearsal

    def has(self, name: str) -> bool:
        self.wanted[name] = None
        return False

    def spelling(self, name: str) -> str:
        self.needed[name] = self.wanted[name] = None
        return name

    def is_measured(self, name: str) -> bool:
        return False

    def column(self, name: str) -> pd.Series:
        return pd.Series([np.nan], name=self.spelling(name))
