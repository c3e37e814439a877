"""The settings of what is described once a model has given its answers."""

from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from cohortatlas.settings.shared import Closed, Names, or_just

MAX_OUTCOMES = 50
TimeUnit = Literal["hours", "days", "weeks", "months", "years"]


class Outcome(Closed):
    """A yes/no, numeric or categorical column, or an event with its time. A name alone will do."""

    model_config = or_just("string")

    event: str
    """The column. With `time`, it must be yes/no."""
    time: str | None = None
    """The column of times to the event or to the end of follow-up."""
    horizon: FiniteFloat | None = Field(None, gt=0)
    """The `time` at which follow-up is cut off."""
    unit: TimeUnit | None = None
    """The unit of the times, for matching dates of death; by default, the one in the column's name."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"event": value} if isinstance(value, str | int) else value


class Describing(Closed):
    """For methods whose clusters or leaves are compared by their outcomes.

    A step never sees these two settings. If its own class has `outcomes`, that is a list of the
    columns to keep out of the features or, for the step that gives the findings, of `tabulated`.
    """

    outcomes: dict[str, Outcome] = Field({}, max_length=MAX_OUTCOMES)
    """What the groups are compared by: a list of columns, or outcomes by name."""
    adjust: Names = []
    """Columns for which the effects on outcomes are also adjusted."""

    @field_validator("outcomes", mode="before", json_schema_input_type=dict[str, Outcome] | Names)
    @classmethod
    def _from_a_list(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str | int) else value
        if not isinstance(names, list | tuple):
            return value
        if not all(isinstance(name, str | int) for name in names):
            raise ValueError("list columns, or name each outcome, as in {death: {event: died}}")
        return {str(name): name for name in names}

    @model_validator(mode="after")
    def _adjusts_outcomes(self) -> Self:
        if self.adjust and not self.outcomes:
            raise ValueError("adjust needs outcomes")
        columns = {name.casefold() for name in self.outcome_columns()}
        if both := [name for name in self.adjust if name.casefold() in columns]:
            raise ValueError(f"'{both[0]}' is an outcome's column, and so cannot be in adjust")
        return self

    def outcome_columns(self) -> list[str]:
        """Return every outcome's event and time columns."""
        named = (column for own in self.outcomes.values() for column in (own.event, own.time))
        return list(dict.fromkeys(filter(None, named)))

    def tabulated(self) -> list[str]:
        """Return the outcomes' columns that the method's own findings describe too."""
        return []

    def candidates(self, cohort: Any) -> tuple[list[str] | None, bool]:
        """Return the patterns of the columns that may be features, None for every plain column,
        and whether codes may be."""
        listed = dict(self).get("features")
        return listed, listed is None
