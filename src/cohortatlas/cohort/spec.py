"""The `cohorts` section of the config: which files hold what."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictStr, model_validator

from cohortatlas.cohort.code_systems import checked_stems
from cohortatlas.cohort.table_specs import (
    ColumnOrDate,
    EventsSpec,
    MeasurementsSpec,
    PatientsSpec,
    System,
    TableSpec,
)
from cohortatlas.cohort.terms.diseases import CHRONIC_DISEASES
from cohortatlas.cohort.terms.indices import CHARLSON, ELIXHAUSER
from cohortatlas.settings.expressions import Condition, names_in
from cohortatlas.settings.labels import ColumnLabel
from cohortatlas.settings.shared import Closed, OneOrMany

CodeLists = Annotated[
    dict[System, Annotated[list[StrictStr], OneOrMany]], AfterValidator(checked_stems)
]
_COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}
_READY_FLAGS: dict[str, dict[str, Any]] = {
    "chronic_diseases": {name: {"codes": codes} for name, codes in CHRONIC_DISEASES.items()},
    "charlson": CHARLSON,
    "elixhauser": ELIXHAUSER,
}


def is_fixed_date(column_or_date: str) -> bool:
    """Return whether a setting is a date or a number of days, and not a column's name."""
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?", column_or_date)
    return bool(is_date) or is_fixed_number(column_or_date)


def is_fixed_number(column_or_date: str) -> bool:
    """Return whether a setting is a number of days, or an elapsed time such as 24:00."""
    return bool(re.fullmatch(r"-?\d+(\.\d+|:\d\d)?", column_or_date))


class FlagSpec(Closed):
    """A yes/no column derived from codes or from a condition; or a score."""

    codes: CodeLists | None = None
    """For each code system, the codes that make it yes. In a known system, a code includes all
    that lie under it, and `E10-E14` is a range."""
    where: Condition | None = None
    """A condition on columns and earlier flags."""
    score: dict[Condition, float] | None = None
    """Conditions with their points, which are added up."""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if sum(part is not None for part in (self.codes, self.where, self.score)) != 1:
            raise ValueError("a flag needs either codes or where, or else score")
        return self

    def sources(self) -> list[str]:
        """Return the columns and flags from which this flag is derived."""
        conditions = [self.where] if self.where else self.score or []
        return list(dict.fromkeys(name for own in conditions for name in names_in(own)))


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


class OutcomeSpec(Closed):
    """Something that happens after the index date.

    It adds a yes/no column, and `<name>_days`: the days to the event or to the end of follow-up.
    """

    codes: CodeLists | None = None
    """The first event with one of these codes after the index date."""
    date: str | None = None
    """In place of `codes`: a column of dates, such as the date of death."""
    within_days: float | None = Field(None, gt=0)
    """Follow each patient for at most this long."""
    recurrences: bool = False
    """Keep patients who had one of the `codes` by the index date, and count their next one."""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if (self.codes is None) == (self.date is None):
            raise ValueError("an outcome needs either codes or date")
        return self


class CohortSpec(Closed):
    """At least one table, a dataset in a common data model, or a simulator."""

    patients: PatientsSpec | None = None
    """One row for each patient or visit. Without it, everyone in the other tables is a patient."""
    events: Annotated[list[EventsSpec], OneOrMany] = []
    """Tables of diagnoses, drugs or other codes."""
    measurements: Annotated[list[MeasurementsSpec], OneOrMany] = []
    """Tables of repeated measurements."""
    omop: Path | None = None
    """A folder of OMOP CDM 5.3 or 5.4 tables."""
    icpc: bool | None = None
    """Whether OMOP's source values may be ICPC; inferred. If so, one such as K74 counts for no ICD
    code."""
    meds: Path | None = None
    """The top folder of a MEDS dataset."""
    simulate: SimulationSpec | None = None
    """Write the tables with a simulator."""
    index_date: ColumnOrDate | None = None
    """A date such as 2015-01-01, a number of days such as 0, or the patients' column of either.
    Nothing later is a predictor."""
    index_has_time: bool | None = None
    """Whether the column of index dates has times of day, so that 00:00 is midnight and not the
    whole day; inferred."""
    fingerprint: str | None = None
    """Of the first table's file. A saved model sets it, so as to know its training patients."""
    before_index: bool = False
    """In place of `index_date`: states that every record precedes the outcomes."""
    look_back_days: float | None = Field(None, ge=0)
    """Use only what lies at most this long before the index date."""
    follow_up_start: Annotated[list[ColumnOrDate], OneOrMany] = []
    """Dates, or columns of dates. Only those whose observation had begun by the index date stay."""
    follow_up_end: Annotated[list[ColumnOrDate], OneOrMany] = []
    """Dates, or columns of dates. A patient's follow-up ends at the earliest."""
    death: str | None = None
    """The patients' column of dates of death. Without an index date, a yes/no column that says
    whose follow-up ended in death."""
    outcomes: dict[str, OutcomeSpec] = {}
    """Outcomes derived from dates. They are never features."""
    flags: dict[str, FlagSpec] = {}
    """Derived yes/no columns, usable wherever a column is."""
    # Left out of dumps, so that a new label reruns no reading or training.
    labels: dict[str, ColumnLabel] = Field({}, exclude=True)
    """By column, flag or outcome: how tables, figures and pages show it."""
    chronic_diseases: bool = False
    """Add flags for 19 chronic diseases, from ICD codes. They are not clinically reviewed."""
    charlson: bool = False
    """Add flags for Charlson's 17 conditions by Quan's codes, and `charlson_score`."""
    elixhauser: bool = False
    """Add flags for Elixhauser's 31 conditions by Quan's codes, and `elixhauser_score`."""
    accept_loss: float | None = Field(None, ge=0, le=1)
    """The `accept_loss` of every table that does not set its own."""
    not_codes: list[str] = ["-1", "-9", "55555", "77777", "99999", "?"]
    """Placeholders in code columns. They are counted, and never become features."""

    @model_validator(mode="before")
    @classmethod
    def _with_ready_flags(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping) or not isinstance(own := raw.get("flags", {}), Mapping):
            return raw
        asked = [flags for setting, flags in _READY_FLAGS.items() if raw.get(setting) is True]
        # A ready score comes after the conditions that it adds up, the user's own among them.
        ready = {name: flag for flags in asked for name, flag in flags.items()}
        ready = {n: f for n, f in ready.items() if n not in own or n not in CHRONIC_DISEASES}
        return {**raw, "flags": {**ready, **own}}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        # A simulated cohort's spec comes to name the tables that were written.
        if sum(map(bool, (self.tables() or self.simulate, self.omop, self.meds))) != 1:
            raise ValueError(
                "a cohort needs either tables (patients, events, measurements), or omop, or meds, "
                "or simulate"
            )
        people = self.patients
        if people and not (people.id or people.person) and (self.events or self.measurements):
            raise ValueError("patients needs id, to which the other tables refer")
        return self

    @model_validator(mode="after")
    def _dates_are_complete(self) -> Self:
        if not self.index_date:
            if self.outcomes or self.follow_up_end or self.look_back_days is not None:
                raise ValueError("outcomes, follow_up_end and look_back_days need index_date")
            joins = self.patients.join if self.patients else []
            is_relative = any(table.days_since == "index" for table in self.tables())
            if self.follow_up_start or is_relative or any(join.period for join in joins):
                raise ValueError("follow_up_start, period and `days_since: index` need index_date")
            if self.patients and self.patients.birth_date and not self.patients.age_at:
                raise ValueError("birth_date needs age_at or the cohort's index_date")
            return self
        if self.simulate:
            raise ValueError("a simulated cohort has no dates")
        undated = (
            [t for t in self.events if not t.date],
            [t for t in self.measurements if not t.time],
        )
        for table in (*undated[0], *undated[1]):
            if not (table.before_index or self.before_index):
                raise ValueError(
                    f"with an index_date, {table.path.name} needs its column of dates (date for "
                    "events, time for measurements), or `before_index: true`"
                )
        for name, outcome in self.outcomes.items():
            if self.tables() and not (outcome.within_days or self.follow_up_end):
                raise ValueError(f"outcome {name} needs within_days or the cohort's follow_up_end")
            if outcome.codes and self.tables() and not any(table.date for table in self.events):
                raise ValueError(f"outcome {name} needs a table of events with dates")
        return self

    def tables(self) -> list[TableSpec]:
        """Return the patients table, its joins, the events and the measurements."""
        people = [self.patients, *self.patients.join] if self.patients else []
        return [*people, *self.events, *self.measurements]

    def date_columns(self) -> list[str]:
        """Return the patients' columns that must hold dates, or numbers of days."""
        return [name for name in self.moments() if not is_fixed_date(name)]

    def moments(self) -> list[str]:
        """Return every date that the settings give, fixed or as a column, the index date first."""
        named = [self.index_date, self.patients and self.patients.age_at]
        named += [*self.follow_up_start, *self.follow_up_end]
        named += [outcome.date for outcome in self.outcomes.values()]
        named += [self.death] if self.index_date else []
        return [name for name in named if isinstance(name, str)]

    def code_lists(self) -> dict[str, dict[str, list[str]]]:
        """Return the codes of each flag and outcome, under such names as `flag diabetes`."""
        kinds = (("flag", self.flags), ("outcome", self.outcomes))
        return {
            f"{k} {n}": own.codes for k, named in kinds for n, own in named.items() if own.codes
        }

    def ready_flags(self) -> list[str]:
        """Return the names of the flags whose definitions are the built-in ones."""
        asked = [flags for setting, flags in _READY_FLAGS.items() if getattr(self, setting)]
        return [
            n for flags in asked for n, f in flags.items() if self.flags.get(n) == FlagSpec(**f)
        ]

    def outcome_columns(self) -> list[str]:
        """Return each outcome's yes/no column and its column of days."""
        return [column for name in self.outcomes for column in (name, f"{name}_days")]

    def in_folder(self, folder: Path) -> Self:
        """Return a copy whose relative paths start at the folder."""
        tables = {
            "patients": self.patients and self.patients.in_folder(folder),
            "events": [table.in_folder(folder) for table in self.events],
            "measurements": [table.in_folder(folder) for table in self.measurements],
            "omop": self.omop and folder / self.omop.expanduser(),
            "meds": self.meds and folder / self.meds.expanduser(),
        }
        return self.model_copy(update=tables)

    def files(self) -> list[Path]:
        """Return every file that is read, once each."""
        titles = [table.titles for table in (*self.events, *self.measurements) if table.titles]
        titles += [table.ancestors for table in self.events if table.ancestors]
        paths = [*(table.path for table in self.tables()), *titles]
        return list(dict.fromkeys(file for path in paths for file in files_at(path)))


def files_at(path: Path) -> list[Path]:
    """Return the file, or those that fit a pattern, or a folder's files of its commonest kind."""
    if not path.is_dir():
        is_pattern = "*" in path.name and not path.exists()
        return (sorted(path.parent.glob(path.name)) if is_pattern else []) or [path]
    kinds = files_by_kind(path)
    return kinds.get(".parquet") or max(kinds.values(), key=len, default=[path])


def files_by_kind(folder: Path) -> dict[str, list[Path]]:
    """Return a folder's files by their ending. One that is there compressed too counts once."""
    kinds: dict[str, dict[Path, Path]] = {}
    for file in sorted(folder.rglob("[!._]*")):
        if file.is_file() and not file.name.lower().startswith(("readme", "license")):
            plain = file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file
            kinds.setdefault(plain.suffix.lower(), {}).setdefault(plain, file)
    return {kind: list(files.values()) for kind, files in kinds.items()}
