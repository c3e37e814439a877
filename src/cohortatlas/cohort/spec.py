"""The `cohorts` section of the config: which files hold what."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictStr, model_validator

from cohortatlas.expressions import Condition, names_in
from cohortatlas.settings import Closed, OneOrMany


class TableSpec(Closed):
    """A table in a CSV (also compressed), Parquet or Excel file."""

    path: Path
    """The file, relative to the working directory."""
    sheet: str | None = None
    """The Excel sheet; the first by default."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as `cp1252`."""
    missing: Annotated[list[str], OneOrMany] = []
    """Further words that mean "no value", beside an empty cell, NA, N/A, NaN and NULL."""
    types: dict[str, Literal["number", "category", "text"]] = {}
    """Column types, where the inferred one is not wanted. Text is never a feature."""

    def in_folder(self, folder: Path) -> Self:
        """The same table, with its relative paths starting at the folder."""
        paths = {field: value for field, value in self if isinstance(value, Path)}
        return self.model_copy(update={f: folder / p.expanduser() for f, p in paths.items()})

    def named_columns(self) -> list[str]:
        """The columns that the config names, and that the file must therefore have."""
        roles = ("id", "person", "age", "sex", "code", "time", "name", "value")
        return [*filter(None, (getattr(self, role, None) for role in roles)), *self.types]


class PatientsSpec(TableSpec):
    """One row for each patient or visit."""

    id: str | None = None
    """The column that identifies a row; rows are numbered from 1 without it."""
    person: str | None = None
    """If rows are visits, the column that says whose. A person stays on one side of every split."""
    age: str | None = None
    """The column of ages in years."""
    sex: str | None = None
    """The column of sexes."""
    never_features: Annotated[list[str], OneOrMany] = []
    """Columns that no analysis takes as a feature unless it lists them."""


class EventsSpec(TableSpec):
    """One row for each coded event."""

    id: str
    """The column of patients' ids."""
    code: str
    """The column of codes."""
    system: str = "text"
    """`icd9cm`, `icd10cm` or `atc`, which are cut to category level. Under any other name, codes
    are kept as text."""
    titles: Path | None = None
    """A table whose first two columns are codes and their titles."""


class MeasurementsSpec(TableSpec):
    """One row for each patient and time, or for each single value."""

    id: str
    """The column of patients' ids."""
    time: str | None = None
    """The column of times, such as the day of illness; file order without it."""
    name: str | None = None
    """In long form, the column that says what was measured."""
    value: str | None = None
    """In long form, the column of values."""

    @model_validator(mode="after")
    def _long_form_is_complete(self) -> Self:
        if (self.name is None) != (self.value is None):
            raise ValueError("long measurements need both name and value")
        return self


class FlagSpec(Closed):
    """A yes/no column derived from codes or from a condition."""

    codes: dict[str, Annotated[list[StrictStr], OneOrMany]] | None = None
    """For each code system, the codes that make it yes. In a known system, a code includes all
    that lie under it."""
    where: Condition | None = None
    """A condition on columns and earlier flags. A comparison on a measurement holds if it ever
    does."""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if (self.codes is None) == (self.where is None):
            raise ValueError("a flag needs either codes or where")
        return self

    def sources(self) -> list[str]:
        return names_in(self.where) if self.where else []


class SimulationSpec(Closed):
    """A built-in cohort with known answers."""

    kind: Literal["benchmark", "chronic", "emergency", "febrile", "population"]
    """Which simulator."""
    rows: int | None = Field(None, ge=20, le=50_000_000)
    """Patients or visits; as many as in the paper by default."""
    columns: int = Field(972, ge=80, le=10_000)
    """The width of the emergency table."""
    seed: int | None = Field(None, ge=0)
    """The simulator's seed; the config's by default."""


class CohortSpec(Closed):
    """At least one table, or a simulator."""

    patients: PatientsSpec | None = None
    """One row for each patient or visit. Without it, everyone in the other tables is a patient."""
    events: Annotated[list[EventsSpec], OneOrMany] = []
    """Tables of diagnoses, drugs or other codes."""
    measurements: Annotated[list[MeasurementsSpec], OneOrMany] = []
    """Tables of repeated measurements."""
    simulate: SimulationSpec | None = None
    """Write the tables with a simulator."""
    flags: dict[str, FlagSpec] = {}
    """Derived yes/no columns, usable wherever a column is."""
    not_codes: list[str] = ["-1", "-9", "55555", "77777", "99999", "?"]
    """Placeholders in code columns. They are counted, and never become features."""

    @model_validator(mode="after")
    def _has_a_table(self) -> Self:
        if not self.tables() and not self.simulate:
            raise ValueError("a cohort needs patients, events, measurements or simulate")
        return self

    def tables(self) -> list[TableSpec]:
        return [*([self.patients] if self.patients else []), *self.events, *self.measurements]

    def in_folder(self, folder: Path) -> Self:
        tables = {
            "patients": self.patients and self.patients.in_folder(folder),
            "events": [table.in_folder(folder) for table in self.events],
            "measurements": [table.in_folder(folder) for table in self.measurements],
        }
        return self.model_copy(update=tables)

    def files(self) -> list[Path]:
        titles = [events.titles for events in self.events if events.titles]
        return list(dict.fromkeys([*(table.path for table in self.tables()), *titles]))
