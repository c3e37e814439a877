"""Saved models from Python.

>>> model = load("results/private/falls/model")
>>> model.apply(patients="new.csv", events=["diagnoses.csv"])
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from cohortatlas.batches import in_batches
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.new_patients import read_new_patients
from cohortatlas.errors import InputError
from cohortatlas.models import Manifest, Model, load_model, read_manifest

__all__ = ["InputError", "SavedModel", "load"]

BATCH_ROWS = 50_000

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
        with _scratch_folder() as folder:
            cohort = read_new_patients(
                self.manifest.cohort,
                None if patients is None else _as_file(patients, folder / "patients"),
                _as_files(events, folder / "events"),
                _as_files(measurements, folder / "measurements"),
                index_date,
            )
        if not len(cohort):
            raise InputError("There are no patients in these tables.")
        self._require_columns(cohort)
        batches = in_batches(np.arange(len(cohort)), BATCH_ROWS)
        answers = pd.concat([self.fitted.predict(cohort.take(rows)) for rows in batches])
        identity = pd.DataFrame({"id": cohort.ids, "split": "new"})
        return pd.concat([identity, answers.reset_index(drop=True)], axis=1)

    def _require_columns(self, cohort: Cohort) -> None:
        """Rehearse on one patient, so that every missing column is named at once."""
        first = cohort.take(np.arange(1))
        rehearsal = _Rehearsal(**{part.name: getattr(first, part.name) for part in fields(first)})
        with suppress(InputError):
            self.fitted.predict(rehearsal)
        lacking = [s for name in rehearsal.lacking for s in self._absent_sources(name, cohort)]
        if lacking:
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
    """Answers for a column that it lacks with gaps, and notes the name."""

    lacking: dict[str, None] = field(default_factory=dict)

    def spelling(self, name: str) -> str:
        if self.has(name):
            return super().spelling(name)
        self.lacking[name] = None
        return name

    def is_measured(self, name: str) -> bool:
        return super().is_measured(name) and self.has(name)

    def column(self, name: str) -> pd.Series:
        if self.has(self.spelling(name)):
            return super().column(name)
        return pd.Series(np.nan, self.table.index, name=name)
