"""Settings of comorbidity_risk; the defaults are the paper's."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FiniteFloat, model_validator

from cohortatlas.cohort.names import key
from cohortatlas.settings.outcomes import TimeUnit
from cohortatlas.settings.shared import Analysis, Closed, Name, Names, OneOrMany, Share, or_just

EACH_DISEASE = "{disease}"
MAX_LEVEL_COMBINATIONS = 2**20
IN_A_YEAR = {"days": 365.25, "weeks": 52.1, "months": 12, "years": 1, "hours": 8766}

Imputer = Literal["multivariate", "hybrid90", "hybrid70", "univariate"]


def _rising(cuts: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(cuts)):
        raise ValueError("each value must be above the one before it")
    return cuts


Cuts = Annotated[
    list[FiniteFloat], Field(min_length=1, max_length=19), AfterValidator(_rising), OneOrMany
]


class Outcome(Closed):
    """A yes/no outcome, with follow-up time if there is any. A column's name alone will do."""

    model_config = or_just("string")

    event: str
    """The yes/no column. A name such as `admitted_{disease}` stands for a column for each
    disease."""
    time: str | None = None
    """The column of times to the event or to the end of follow-up."""
    horizon: FiniteFloat | None = Field(None, gt=0)
    """The `time` by which the event must happen. Without it, an event at any time counts."""
    unit: TimeUnit | None = None
    """The unit of the times, for wording the horizon and for matching dates of death; by default,
    the one in the column's name."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"event": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.horizon and not self.time:
            raise ValueError("a horizon needs a time column")
        if self.time and self.by_disease:
            raise ValueError(f"one time column cannot serve every {EACH_DISEASE}; leave it out")
        return self

    @property
    def by_disease(self) -> bool:
        """Return whether the outcome has a column for each disease."""
        return EACH_DISEASE in self.event

    @property
    def horizon_in_words(self) -> str:
        """Word the time that a risk covers, such as `within 5 years`."""
        if not self.horizon:
            return "during follow-up"
        named = [unit for unit in IN_A_YEAR if unit[:-1] in str(self.time).lower()]
        if not (unit := self.unit or "".join(named[:1])):
            return f"within {self.horizon:g} units of {self.time}"
        count, years = self.horizon, self.horizon / IN_A_YEAR[unit]
        if round(years) and abs(years - round(years)) < 0.003 * years:
            count, unit = round(years), "years"
        return f"within {count:g} {unit[:-1] if count == 1 else unit}"

    def event_columns(self, diseases: list[str]) -> list[str]:
        """Return the columns that hold the events."""
        return list(dict.fromkeys(self.event.replace(EACH_DISEASE, name) for name in diseases))


class GroupSettings(Closed):
    """Who is analysed, and which groups of diseases are tested."""

    diseases: Names = Field(min_length=1, max_length=60)
    """Yes/no columns or flags."""
    outcomes: dict[Name, Outcome] = Field(min_length=1, max_length=10)
    """The outcomes, by name."""
    measures: dict[str, Cuts] = {}
    """Each measure's cuts; a level starts at each."""
    index_time: FiniteFloat | str = 0.0
    """The time at which risk is judged, on the measurements' clock: a number or a column."""
    window: float = Field(183, ge=0)
    """A measurement counts if it is at most this long before the index time, and never after."""
    age_bands: Cuts = [25, 40, 55, 70, 85]
    """The age at which each band starts. Younger people are excluded."""
    max_diseases: int = Field(4, ge=1, le=4)
    """The most diseases in a group."""
    min_group: int = Field(51, ge=20)
    """The fewest training patients in a group that is tested, however briefly they are followed."""
    error_rate: Share = 0.05
    """For each outcome, the chance of keeping any group that is no worse than a parent."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        inputs = [key(name) for name in [*self.diseases, *self.measures]]
        if len(set(inputs)) < len(inputs):
            raise ValueError("a column may appear only once among diseases and measures")
        if leaks := sorted(set(inputs) & set(map(key, self.outcome_columns()))):
            raise ValueError(f"'{leaks[0]}' is part of an outcome, so it cannot also predict one")
        if any("+" in name for name in self.diseases):
            raise ValueError("+ joins diseases in the results; rename that disease with a flag")
        if math.prod(len(cuts) + 1 for cuts in self.measures.values()) > MAX_LEVEL_COMBINATIONS:
            raise ValueError(
                f"the measures' levels may have at most {MAX_LEVEL_COMBINATIONS:,} combinations; "
                "use fewer measures or cuts"
            )
        return self

    def outcome_columns(self) -> list[str]:
        """Return every outcome's event and time columns."""
        return [
            column
            for outcome in self.outcomes.values()
            for column in (*outcome.event_columns(self.diseases), outcome.time)
            if column
        ]


class TreeSettings(Closed):
    """How each kept group's model is fitted."""

    imputer: Imputer = "multivariate"
    """How a group's model fills in missing measures."""
    screening_p: float = Field(0.05, gt=0, le=1)
    """A measure may enter a tree if its univariate logistic p-value is below this."""
    min_leaf: int = Field(50, ge=11)
    """The fewest patients in a leaf."""
    folds: int = Field(100, ge=2, le=100)
    """The most folds of cross-validation; a fold has at least four patients."""
    compared_groups: int = Field(20, ge=0)
    """On how many groups of each age band and outcome all four imputers are compared."""


class PoolSettings(Closed):
    """How the combined risk is fitted."""

    pooled_rows: int = Field(500_000, ge=1_000)
    """The most training rows on which the combined risk and the baselines are fitted."""


class MethodSettings(GroupSettings, TreeSettings, PoolSettings):
    """All that the Methods paragraph reports."""

    effect_rows: int = Field(200_000, ge=1_000)
    """The most patients, drawn at random, from whom the diseases' effects are estimated."""


class Settings(Analysis, MethodSettings):
    """Which disease combinations raise risk, and what is this patient's?"""

    def compared_by(self) -> str | None:
        """Return the first outcome's column of events."""
        first = self.compared_outcome()
        return first[1].event if first else None

    def compared_outcome(self) -> tuple[str, Outcome] | None:
        """Return the first outcome that has one column of events, with its name."""
        return next((pair for pair in self.outcomes.items() if not pair[1].by_disease), None)

    def columns(self) -> list[str]:
        """Return the columns that the settings name."""
        index = [self.index_time] if isinstance(self.index_time, str) else []
        return [*self.diseases, *self.measures, *self.outcome_columns(), *index]

    def needs(self) -> list[str]:
        """Return the roles that the cohort must set."""
        return ["age", "sex"]


def band_numbers(settings: GroupSettings) -> range:
    """Return the age bands' numbers, from 0. Each band is fitted by a job of its own."""
    return range(len(settings.age_bands))
