"""How the config describes one table: its file, its columns' roles and its cells."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from cohortatlas.cohort.code_systems import system_named
from cohortatlas.cohort.names import find, matching
from cohortatlas.settings.expressions import Condition, names_in
from cohortatlas.settings.shared import Closed, Names, OneOrMany

T = TypeVar("T")
ColumnType = Literal["number", "category", "text", "date"]
System = Annotated[str, AfterValidator(system_named)]
# YAML turns an unquoted 2015-01-01 into a date.
ColumnOrDate = Annotated[str, BeforeValidator(lambda v: str(v) if hasattr(v, "year") else v)]
View = Literal[
    "meds_subjects",
    "meds_events",
    "meds_measurements",
    "omop_measurements",
    "omop_diagnoses",
    "omop_deaths",
    "meds_parents",
]
DEATH_RECORDED = "death_recorded"
"""The column that says whose death an OMOP or MEDS dataset records, with or without a date."""


def setting_for(column: str, settings: Mapping[str, T]) -> T | None:
    """Return the entry under the column's name, or else under the first pattern that fits it."""
    if column in settings:
        return settings[column]
    fitting = (name for name in settings if "*" in name and matching([name], [column]))
    name = find(column, settings) or next(fitting, None)
    return None if name is None else settings[name]


class TableSpec(Closed):
    """A table in delimited text (also compressed), Parquet, Excel, SAS, Stata, SPSS or R format."""

    path: Path
    """The file; or a folder, or a pattern such as `dx_*.csv`, whose files are read as one."""
    sheet: str | None = None
    """The Excel sheet, or the data frame in an R file; the first by default."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as `cp1252`."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """What separates cells; comma, semicolon, tab and | are found without it."""
    header_row: int | None = Field(None, ge=1, le=100)
    """The row of column names; found without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1.234 that do not show it themselves."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates such as 01/02/2024."""
    latest_year: int | None = Field(None, ge=1900, le=2300)
    """A two-digit year is the last such year that is not after this one."""
    days_since: ColumnOrDate | None = Field(None, pattern=r"^(index|\d{4}-\d\d-\d\d)$")
    """The day from which numbers in a column of dates count: `index` for each patient's index
    date, 1899-12-30 for Excel's serial dates, or 1960-01-01 for those of SAS and Stata."""
    time_zone: str | None = None
    """The zone, such as `Europe/Madrid`, of an R file's times that record none."""
    value_labels: bool = True
    """Read the labels of a Stata or SPSS file in place of the numbers behind them."""
    view: View | None = None
    """Which part of a MEDS or OMOP dataset this table is. The cohort's `meds` or `omop` sets it."""
    edition: Literal[1, 2, 3] = 3
    """The rules by which cells are read. A saved model sets it, so as to read as it was trained."""
    where: Condition | None = None
    """Read only the rows that meet this condition on the file's own columns."""
    accept_loss: float | None = Field(None, ge=0, le=1)
    """The share of rows or codes that may be lost as unusable, such as 0.2; 0.05 without it."""
    rename: dict[str, str] = {}
    """New names for columns. Every other setting uses the new names."""
    only: Names | None = None
    """Read only these columns, beside those with a role. Patterns such as `lab_*` work."""
    ignore: Names = []
    """Columns, or patterns, that are not read."""
    never_features: Names = []
    """Columns that no analysis takes as a feature unless it lists them."""
    types: dict[str, ColumnType] = {}
    """Column types, where the inferred one is not wanted. Text and dates are never features."""
    missing: dict[str, Names] = {}
    """Further words that mean "no value": a list for all columns but ids, or lists by column."""
    not_missing: Names = []
    """Words such as NA that are real values in this table."""
    recode: dict[str, dict[str, str]] = {}
    """By column, values to replace, such as `crp: {"<5": 2.5}`."""
    yes_no: dict[str, tuple[str, str]] = {}
    """By column, the value for yes and the value for no, such as `vomiting: [1, 2]`. For a tick
    box, whose no is a blank, write `[1, ""]`."""
    order: dict[str, Names] = {}
    """By column, its categories from lowest to highest, such as `pain: [none, mild, severe]`."""
    ranked: dict[str, bool] = {}
    """By column, whether models use the order of its categories. They do, unless it is only that of
    the codes behind a file's value labels."""

    @field_validator("missing", mode="before", json_schema_input_type=dict[str, Names] | Names)
    @classmethod
    def _for_every_column(cls, words: object) -> object:
        return words if isinstance(words, Mapping) else {"*": words}

    def in_folder(self, folder: Path) -> Self:
        """Return a copy whose relative paths start at the folder."""
        paths = {field: value for field, value in self if isinstance(value, Path)}
        return self.model_copy(update={f: folder / p.expanduser() for f, p in paths.items()})

    def roles(self) -> list[str]:
        """Return the columns, or patterns, that have a role. The file must have them."""
        return []

    def dates(self) -> list[str]:
        """Return the columns, or patterns, that say when a row was recorded."""
        return []

    def declared(self) -> list[str]:
        """Return the columns, or patterns, that other settings name."""
        return self.settings_names()

    def settings_names(self) -> list[str]:
        """Return the names and patterns under the settings that speak of single columns."""
        by_column = [
            *self.types,
            *self.missing,
            *self.recode,
            *self.yes_no,
            *self.order,
            *self.ranked,
        ]
        return [name for name in (*by_column, *(self.only or []), *self.ignore) if name != "*"]

    def where_columns(self) -> list[str]:
        """Return the columns that `where` reads."""
        return names_in(self.where) if self.where else []

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, zone: str | None) -> str | None:
        if zone and zone not in available_timezones():
            raise ValueError(f"there is no time zone {zone}; write one such as Europe/Madrid")
        return zone


class JoinSpec(TableSpec):
    """Further columns for the patients table, from another file."""

    id: str
    """The column that holds the patients table's ids."""
    latest: str | None = None
    """If an id has several rows, the column of dates by which its latest is taken."""
    period: tuple[str, str] | None = None
    """In place of `latest`: the columns of each row's first and last date. The row whose period
    holds the index date is taken."""
    other_patients: bool = False
    """States that the file also covers people outside the patients table."""

    def roles(self) -> list[str]:
        """Return the columns, or patterns, that have a role. The file must have them."""
        return [*filter(None, (self.id, self.latest)), *(self.period or ())]


class PatientsSpec(TableSpec):
    """One row for each patient or visit."""

    id: str | None = None
    """The column that identifies a row; rows are numbered from 1 without it."""
    person: str | None = None
    """If rows are visits, the column that says whose."""
    age: str | None = None
    """The column of ages in years. A band such as 25-39 is read as its middle."""
    birth_date: Annotated[list[str], OneOrMany, Field(max_length=3)] = []
    """In place of `age`: a column of dates or years of birth, or year, month and day columns."""
    age_at: ColumnOrDate | None = None
    """The date, or column of dates, at which age is taken; the index date by default."""
    sex: str | None = None
    """The column of sexes."""
    join: Annotated[list[JoinSpec], OneOrMany] = []
    """Other files with further columns for these rows."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.age and self.birth_date:
            raise ValueError("give age or birth_date, not both")
        if self.join and not (self.id or self.person):
            raise ValueError("join needs id")
        return self

    def in_folder(self, folder: Path) -> Self:
        """Return a copy whose relative paths start at the folder."""
        joined = [table.in_folder(folder) for table in self.join]
        return super().in_folder(folder).model_copy(update={"join": joined})

    def roles(self) -> list[str]:
        """Return the columns, or patterns, that have a role. The file must have them."""
        return [*filter(None, (self.id, self.person, self.age, self.sex)), *self.birth_date]

    def age_column(self) -> str | None:
        """Return the name of the column of ages, if there is one."""
        return "age" if self.birth_date else self.age


class LinkedSpec(TableSpec):
    """A table with any number of rows for each patient."""

    id: str | None = None
    """The column that holds the patients table's ids."""
    person: str | None = None
    """In place of `id`: the column of persons. A row then belongs to each of the person's visits."""
    before_index: bool = False
    """States that the table holds nothing from after the time at which outcomes are predicted."""
    other_patients: bool = False
    """States that the file also covers people outside the patients table."""
    titles: Path | None = None
    """A table whose first two columns are codes and their titles."""

    @model_validator(mode="after")
    def _has_one_link(self) -> Self:
        if (self.id is None) == (self.person is None):
            raise ValueError("needs id, the column of patients' ids (or person, but not both)")
        return self

    @property
    def link(self) -> str:
        """Return the column that refers to the patients table."""
        return self.id or self.person or ""


class EventsSpec(LinkedSpec):
    """One row for each coded event, or for several."""

    code: Annotated[list[str], OneOrMany, Field(min_length=1)]
    """The column of codes; in wide form, a list of columns or a pattern such as `DX*`."""
    system: System = "text"
    """`icd9cm`, `icd10cm`, `icd10who`, `icd9proc`, `icd10pcs` or `atc`. Under any other name, codes
    are kept as text."""
    system_column: str | None = None
    """In place of `system`: the column that gives each row's, such as 9 or 10."""
    systems: dict[str, System] = {}
    """What the values of `system_column` stand for, where they are not 9, 10 or a system's name."""
    date: str | list[str] | None = None
    """The column of dates or of days. In wide form, also a list or a pattern with a column for each
    column of codes."""
    code_separator: str | None = Field(None, min_length=1)
    """What separates several codes in one cell. In ICD and ATC it is found without this."""
    flags_only: bool = False
    """Use these codes for flags and outcomes, and not as features."""
    icpc: bool | None = None
    """The cohort's `icpc`, which its `omop` passes on."""
    ancestors: Path | None = None
    """An OMOP CONCEPT_ANCESTOR table, through which a flag takes in its codes' descendants."""
    level: Literal["category", "full"] | Annotated[int, Field(ge=1, le=8)] = "category"
    """How far ICD and ATC codes are cut: to their category, not at all, or to so many characters."""
    grouper: Literal["ccs"] | None = None
    """Join ICD-9-CM and ICD-10-CM codes in the groups of the Clinical Classifications Software."""
    dotted: bool | None = None
    """Whether ICD-9 codes are written with their dot, so that 38 can only be 038; inferred."""
    certainty_marks: bool | None = None
    """Whether an ICD-10 code's last letter, as in I21.9A, is a German mark of certainty; inferred."""

    def roles(self) -> list[str]:
        """Return the columns, or patterns, that have a role. The file must have them."""
        return [self.link, *self.code, *filter(None, [self.system_column]), *self.dates()]

    def dates(self) -> list[str]:
        """Return the columns, or patterns, of dates."""
        return [self.date] if isinstance(self.date, str) else self.date or []


class MeasurementsSpec(LinkedSpec):
    """One row for each patient and time, or for each single value.

    In long form, `only`, `ignore` and `types` speak of the things measured.
    """

    time: str | None = None
    """The column of dates, numbers or elapsed times; file order without it."""
    name: str | None = None
    """In long form, the column that says what was measured."""
    value: str | None = None
    """In long form, the column of values."""
    unit: str | None = None
    """In long form, the column of units. Each unit gets its own column, as in `weight (kg)`."""

    @model_validator(mode="after")
    def _long_form_is_complete(self) -> Self:
        if (self.name is None) != (self.value is None) or (self.unit and not self.name):
            raise ValueError("long measurements need both name and value")
        return self

    def roles(self) -> list[str]:
        """Return the columns, or patterns, that have a role. The file must have them."""
        return [self.link, *filter(None, (self.time, self.name, self.value, self.unit))]

    def dates(self) -> list[str]:
        """Return the column of times, if there is one."""
        return [self.time] if self.time else []

    def declared(self) -> list[str]:
        """Return the columns, or patterns, that other settings name."""
        return [] if self.name else super().declared()
