"""Settings of guided_tree."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis, Closed, Grouping, Names


class ScreenSettings(Grouping):
    group: str
    """The column that holds each patient's class, such as a health status."""
    features: Names | None = None
    """Columns or patterns such as `lab_*`. By default age and sex in a cohort with events, and
    every column of numbers or categories in any other. Measurements are averaged."""
    exclude: Names = []
    """Columns or patterns that are not features."""
    outcomes: Names = []
    """The outcomes' columns that would otherwise be features."""
    codes: bool | None = None
    """Whether codes are features. By default they are, unless `features` is given."""
    exclude_codes: Names = []
    """Codes or patterns, such as `icd9cm:250` or `atc:A10*`, that are not features."""
    max_features: int = Field(50, ge=1, le=500)
    """How many features, those of highest entropy gain, become axes."""
    balance: Literal["weights", "undersample"] = "weights"
    """Weight all training patients so that the classes count equally or, as in the paper, draw as
    many from each class as the smallest has."""


class GuideSettings(Closed):
    max_leaves: int = Field(16, ge=2, le=64)
    """The guide adds no leaf beyond this many."""
    min_leaf: int = Field(20, ge=11)
    """The fewest different people that the guide leaves on either side of a split."""
    detours: int = Field(2, ge=0, le=3)
    """How many times, between the root and a leaf, the guide may pass over its first proposal. Each
    makes the search several times longer."""


class EvaluationSettings(Closed):
    test_draws: int = Field(50, ge=2, le=1000)
    """How many balanced samples of the test patients are scored."""
    resamples: int = Field(50, ge=1, le=1000)
    """How many times each split is chosen again from resampled training patients."""


class MethodSettings(ScreenSettings, GuideSettings, EvaluationSettings):
    """All that the Methods paragraph reports."""


class Settings(Describing, Analysis, MethodSettings):
    """Which few questions tell these health statuses apart?"""

    decisions: Path | None = None
    """A file of a clinician's choices, relative to the working directory."""

    def columns(self) -> list[str]:
        """Return the columns and patterns that the settings name."""
        return [*(self.features or []), *self.exclude, *self.outcome_columns(), *self.adjust]

    def candidates(self, cohort: CohortSpec) -> tuple[list[str] | None, bool]:
        """Return the columns that may be features, None for all, and whether codes may be."""
        listed, people = self.features, cohort.patients
        if listed is None and cohort.events and self.codes is not False:
            listed = list(filter(None, [people.age_column(), people.sex] if people else []))
        return listed, self.features is None if self.codes is None else self.codes

    def files(self) -> list[Path]:
        """Return the decisions file, if there is one."""
        return [self.decisions] if self.decisions else []
