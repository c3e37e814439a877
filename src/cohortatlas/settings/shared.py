"""The settings that analyses of every method share.

A method splits its own settings into one class for each step, and its `Settings` inherits them
all. A step is handed only its class, so changing a setting reruns only the steps that read it.
"""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from cohortatlas.settings.expressions import Condition, names_in

# Names become folders, so they are kept to characters that are safe on every file system.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=80)]
Share = Annotated[float, Field(gt=0, lt=1)]
# Lets `n_neighbors: 15` stand for `n_neighbors: [15]`.
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Names = Annotated[list[str], OneOrMany]


class Closed(BaseModel):
    """Settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def or_just(json_type: str) -> ConfigDict:
    """Tell editors that a single value of this type can stand for a class's settings."""
    return ConfigDict(json_schema_extra={"type": ["object", json_type]})


class Span(Closed):
    """Whole numbers from `min` to `max`; a single number fixes both."""

    model_config = or_just("integer")

    min: int = Field(2, ge=2)
    """The smallest value tried."""
    max: int = Field(20, le=100)
    """The largest value tried."""

    @model_validator(mode="before")
    @classmethod
    def _from_one_number(cls, value: Any) -> Any:
        return {"min": value, "max": value} if isinstance(value, int) else value

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError("min must not be above max")
        return self

    def values(self) -> range:
        """Return every number from `min` to `max`."""
        return range(self.min, self.max + 1)


class Split(Closed):
    """Shares of patients held out; the rest train."""

    validation: Share = 0.1
    """The share on which settings are chosen."""
    test: Share = 0.2
    """The share on which results are reported."""
    test_where: Condition | None = None
    """In place of a random share, test on the rows that meet this condition, such as a later period
    or another site. Their people's other rows are left out, and its columns are no default features."""

    def columns(self) -> list[str]:
        """Return the columns that decide the split."""
        return names_in(self.test_where) if self.test_where else []

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test >= 1 and not self.test_where:
            raise ValueError("validation and test must add up to less than 1")
        return self


class Selection(Closed):
    """Which rows an analysis uses, and how they are split."""

    where: Condition | None = None
    """Use only the rows that meet this condition, such as `age >= 18 and cc_fall >= 1`."""
    split: Split = Split()
    """Shares of patients held out."""


class Grouping(Closed):
    """For methods that balance or predict a group."""

    group: str | None = None
    """The column that holds each patient's group, such as a health status."""
    classes: Names | None = None
    """Use only these values of `group`."""

    @model_validator(mode="after")
    def _classes_need_a_group(self) -> Self:
        if self.classes and not self.group:
            raise ValueError("classes needs group, the column that holds them")
        return self


class Subsets(Closed):
    """Repeats an analysis in each sufficiently common subset of its rows."""

    columns: Names
    """Names or patterns such as `cc_*`. A yes/no or count column gives the subset of rows where it
    is 1 or more; a column of categories gives a subset for each."""
    exclude: Names = []
    """Columns to pass over although they match."""
    min_share: float = Field(0.03, ge=0.01, lt=1)
    """The smallest share of training rows that makes a subset."""


class Analysis(Selection):
    """One method on one cohort."""

    method: str
    """The method's name."""
    cohort: Name
    """The name of a cohort under `cohorts`."""
    subsets: Subsets | None = None
    """Run once in each of several subsets, and tabulate the results side by side."""
    validate_on: Annotated[list[Name], OneOrMany] = []
    """Other cohorts, with the same columns, in which the model is tested unchanged."""
    accept_differences: bool = False
    """Validate there, with a warning, although their codes or measurements are unlike training's."""

    @model_validator(mode="after")
    def _validates_elsewhere(self) -> Self:
        if self.cohort in self.validate_on or len(set(self.validate_on)) < len(self.validate_on):
            raise ValueError("validate_on must name other cohorts than the analysis's, once each")
        if taken := {"test", "development"}.intersection(self.validate_on):
            raise ValueError(f"validation's tables use the name '{min(taken)}'; rename that cohort")
        return self

    def is_validated(self) -> bool:
        """Return whether the model is tested anywhere but in a random share of its cohort."""
        return bool(self.validate_on or self.split.test_where)

    def risk_conditions(self) -> dict[str, str]:
        """Return the conditions that the model's risks are of, where the model does not keep them."""
        return {}

    def columns(self) -> list[str]:
        """Columns that the cohort must have, beyond those of `where` and `group`."""
        return []

    def unlabelled(self, cohort: Any) -> Any:
        """Return the cohort's spec without the flags that only label this analysis's patients."""
        return cohort

    def compared_by(self) -> str | None:
        """Return the column by whose values Table 1 is divided, unless the method finds clusters."""
        return dict(self).get("group")

    def compared_outcome(self) -> tuple[str, Any] | None:
        """Return the name and settings of the outcome whose events `compared_by` holds, if any."""
        return None

    def definitions(self) -> dict[str, str]:
        """Return the conditions by which the analysis itself defines variables, by name."""
        return {}

    def takes_every_column(self) -> bool:
        """Return whether every plain column is a feature that no early step would check."""
        return False

    def files(self) -> list[Path]:
        """Files that the analysis reads beyond its cohort's."""
        return []

    def needs(self) -> list[str]:
        """Return which of age, sex, events and measurements the cohort must have."""
        return []
