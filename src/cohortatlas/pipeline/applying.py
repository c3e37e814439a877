"""Scoring new patients with a saved model."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.table_specs import TableSpec
from cohortatlas.cohort.training_profile import TrainingProfile
from cohortatlas.errors import InputError
from cohortatlas.io.frames import scratch_folder, write_frame
from cohortatlas.io.new_patients import read_new_patients
from cohortatlas.io.notes import Notes
from cohortatlas.models import Manifest, Model, load_model, read_manifest, with_doubts

if TYPE_CHECKING:
    from cohortatlas.pipeline.development import Development

Table: TypeAlias = Path | str | pd.DataFrame
ACCEPT = "add --accept-differences (`accept_differences=True` in Python)"
_TABLE_SETTINGS = {*TableSpec.model_fields, "system", "systems", "person", "latest"} - {"where"}
_NAMES_A_SETTING = re.compile(rf"`({'|'.join(_TABLE_SETTINGS)})[:`]|define a flag")
_AS_IN_TRAINING = (
    "A saved model takes no settings, so change the file. Write values as the training files did, "
    "yes and no as 1 and 0, dates like 2024-12-31, and a blank for no value."
)


@dataclass(frozen=True)
class SavedModel:
    """A fitted model, with the layout of the files on which it was trained."""

    manifest: Manifest
    fitted: Model
    """The method's own model, with its weights, map or tree."""
    development: Callable[[], "Development | None"] = field(
        default=lambda: None, repr=False, compare=False
    )
    """Gives the summary of the development patients, which only validation needs."""

    def apply(
        self,
        patients: Table | None = None,
        events: Table | Sequence[Table] = (),
        measurements: Table | Sequence[Table] = (),
        index_date: str | None = None,
        *,
        join: Table | Sequence[Table] = (),
        accept_differences: bool = False,
    ) -> pd.DataFrame:
        """Score new patients. Give a file or a data frame for each training table.

        Args:
            patients: One row for each patient.
            events: The tables of coded events, in the config's order.
            measurements: The tables of measurements, in the config's order.
            index_date: A date or a column, in place of the training cohort's `index_date`.
            join: The tables that were joined to the patients, unless `patients` has their columns.
            accept_differences: Score, with a warning, files that look like the wrong ones.

        Returns:
            The columns of patients.parquet, with a row for each new patient in their order.
        """
        parts = self.apply_in_parts(
            patients,
            events,
            measurements,
            index_date,
            join=join,
            accept_differences=accept_differences,
        )
        return pd.concat(parts, ignore_index=True)

    def apply_in_parts(
        self,
        patients: Table | None = None,
        events: Table | Sequence[Table] = (),
        measurements: Table | Sequence[Table] = (),
        index_date: str | None = None,
        *,
        join: Table | Sequence[Table] = (),
        accept_differences: bool = False,
    ) -> Generator[pd.DataFrame, None, None]:
        """Yield the rows of `apply` some at a time. A mistake may show only in a later part."""
        tables = patients, events, measurements
        parts = self.read(*tables, index_date, join=join, accept_differences=accept_differences)
        with closing(parts), without_config():
            for cohort in parts:
                identity = pd.DataFrame({"id": cohort.ids, "split": "new"})
                answers = self.fitted.predict(cohort).reset_index(drop=True)
                yield pd.concat([identity, with_doubts(answers, cohort.doubts)], axis=1)

    def doubts(self, cohort: Cohort) -> dict[str, np.ndarray]:
        """Return each way in which patients differ from those of training, and to whom it applies."""
        profile = self.manifest.profile or TrainingProfile.assumed(self.manifest.cohort)
        return cohort.doubts | profile.doubts(known_by(cohort, self.fitted.needs().as_of))

    def read(
        self,
        patients: Table | None,
        events: Table | Sequence[Table],
        measurements: Table | Sequence[Table],
        index_date: str | None,
        also: Sequence[str] = (),
        follow_up_end: Sequence[str] | None = None,
        *,
        join: Table | Sequence[Table] = (),
        accept_differences: bool = False,
        noted: list[Notes] | None = None,
    ) -> Generator[Cohort, None, None]:
        """Yield new patients, checked, for scoring and validation alike; see `read_new_patients`.

        The columns in `also` are read if they are there. A cohort's `doubts` say how its patients
        differ from those of training.
        """
        needs, spec = self.fitted.needs(), self.manifest.cohort
        profile = self.manifest.profile or TrainingProfile.assumed(spec)
        wanted = [*needs.required, *needs.optional, *also, *profile.columns()]
        if "risk" in self.fitted.gives and self.manifest.profile:
            events_of = [own.column or "" for own in self.fitted.targets()]  # type: ignore[attr-defined]
            wanted += matching(events_of, spec.outcomes)
        remedy = None if accept_differences else ACCEPT
        with scratch_folder() as folder:
            for cohort in read_new_patients(
                spec,
                None if patients is None else _as_file(patients, folder / "patients"),
                _as_files(events, folder / "events"),
                _as_files(measurements, folder / "measurements"),
                index_date,
                join=_as_files(join, folder / "join") or self._training_joins(patients),
                wanted=with_sources(wanted, spec),
                follow_up_end=follow_up_end,
                noted=noted,
            ):
                self._require(needs.required, cohort)
                yield profile.checked(cohort, needs.as_of, remedy, "the new patients")

    def _training_joins(self, patients: Table | None) -> list[Path]:
        """Return the files that a model of release 0.1 joins to its own training file."""
        own = self.manifest.cohort.patients
        if self.manifest.profile or not own or not isinstance(patients, Path | str):
            return []
        is_own = Path(patients).resolve() == own.path.resolve()
        return [table.path for table in own.join] if is_own else []

    def _require(self, columns: Iterable[str], cohort: Cohort) -> None:
        absent = [name for name in columns if not cohort.has(name)]
        if lacking := [source for name in absent for source in self._absent_sources(name, cohort)]:
            names = ", ".join(f"'{name}'" for name in dict.fromkeys(lacking))
            joins = people.join if (people := self.manifest.cohort.patients) else []
            files = ", ".join(table.path.name for table in joins if matching(lacking, table.types))
            hint = f" Give these patients' {files} with --join (`join` in Python)." * bool(files)
            raise InputError(f"The model needs columns that these tables lack: {names}.{hint}")

    def _absent_sources(self, name: str, cohort: Cohort) -> list[str]:
        """Return the columns to ask the user for: those behind a flag, not the flag itself."""
        flags = self.manifest.cohort.flags
        flag = find(name, flags)
        absent = (
            [source for source in flags[flag].sources() if not cohort.has(source)] if flag else []
        )
        return [s for source in absent for s in self._absent_sources(source, cohort)] or [name]


def load(folder: Path | str) -> SavedModel:
    """Open a model folder. This runs no code from it.

    Args:
        folder: Such as `results/private/<analysis>/model`.

    Returns:
        The model, ready to `apply`.
    """

    def development() -> "Development | None":
        from cohortatlas.pipeline.development import read_development

        return read_development(folder)

    return SavedModel(read_manifest(folder), load_model(folder), development)


@contextmanager
def without_config() -> Iterator[None]:
    """Reword a refusal whose remedy is a table's setting, which new patients' files cannot be given."""
    try:
        yield
    except InputError as error:
        if not _NAMES_A_SETTING.search(str(error)):
            raise
        cause, *others = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        kept = [sentence for sentence in others if not _NAMES_A_SETTING.search(sentence)]
        raise InputError(" ".join([cause, *kept, _AS_IN_TRAINING]), public=error.public) from None


def count_reasons(answers: pd.DataFrame) -> Counter[tuple[str, str]]:
    """Count the rows with each reason under `excluded` and under `warning`."""
    counts: Counter[tuple[str, str]] = Counter()
    for name, column in answers.filter(["excluded", "warning"]).items():
        for reasons, count in column.value_counts().items():
            counts.update({(str(name), r): count for r in str(reasons).split("; ") if count})
    return counts


def _as_files(tables: Table | Sequence[Table], stem: Path) -> list[Path]:
    listed = [tables] if isinstance(tables, Path | str | pd.DataFrame) else tables
    return [_as_file(table, Path(f"{stem}_{number}")) for number, table in enumerate(listed, 1)]


def _as_file(table: Table, stem: Path) -> Path:
    return write_frame(table, stem) if isinstance(table, pd.DataFrame) else Path(table)
