"""What a manuscript calls a cohort's columns and their values."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from cohortatlas.settings.shared import Closed, or_just


def _keys_as_text(values: Any) -> Any:
    """YAML reads the keys yes and no as booleans, which columns hold as 1 and 0."""
    if not isinstance(values, dict):
        return values
    return {str(int(key) if isinstance(key, bool) else key): v for key, v in values.items()}


class ColumnLabel(Closed):
    """How a column is shown. Its label alone will do."""

    model_config = or_just("string")

    label: str | None = None
    """Shown in place of the column's name."""
    unit: str | None = None
    """Such as `mmHg`."""
    values: Annotated[dict[str, str], BeforeValidator(_keys_as_text)] = {}
    """What to show for each value, such as `{1: Male, 2: Female}`."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_label(cls, value: Any) -> Any:
        return {"label": value} if isinstance(value, str) else value


class Naming(Closed):
    """For methods that find clusters."""

    names: dict[Annotated[int, Field(ge=1, le=100)], str] = {}
    """A name for each cluster's number, such as `{1: Cardiometabolic}`."""
