"""Settings of stable_clusters; the defaults are the paper's grid."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from cohortatlas.settings.labels import Naming
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis, Closed, Names, OneOrMany, Span


class MapSettings(Closed):
    outcomes: Names = []
    """Columns compared between clusters. They are never features."""
    truth: str | None = None
    """A column of known classes, against which the clusters are scored. It is never a feature."""
    features: Names | None = None
    """Columns or patterns such as `lab_*`. By default, every column of numbers or categories and
    the commonest codes. Measurements are averaged."""
    exclude: Names = []
    """Columns or patterns that are not features."""
    max_codes: int = Field(500, ge=0, le=5_000)
    """How many of the commonest codes are features, when `features` is not given."""
    scale: Literal["auto", "range", "standard", "none"] = "auto"
    """How features are scaled for the maps. `auto` takes logs of skewed ones, draws in outliers,
    standardises, and leaves out those unrelated to all others; latent classes always do this. The
    rest divide each feature by its training range, by its standard deviation, or by nothing."""
    n_neighbors: Annotated[list[Annotated[int, Field(ge=2, le=500)]], OneOrMany] = Field(
        [2, 15, 150], max_length=10
    )
    """UMAP's neighbourhood sizes. With none, the only map is PCA's, which is much quicker."""
    min_dist: Annotated[list[Annotated[float, Field(ge=0, le=1)]], OneOrMany] = Field(
        [0, 0.1, 0.25], min_length=1, max_length=10
    )
    """UMAP's minimum distances."""
    folds: int = Field(5, ge=2, le=20)
    """How many training folds are compared."""
    cross_fit_below: int = Field(1_000, ge=0)
    """A cohort of fewer people is not split: all are used, and each is scored by two folds that
    left them out. That takes 4 folds or more. It is 0 by default where `split` is given."""
    sample: int = Field(10_000, ge=100, le=200_000)
    """The most rows of a fold that UMAP lays out; the rest are placed among them."""


class MixtureSettings(Closed):
    k: Span = Span(min=2, max=20)
    """The numbers of clusters tried; one number fixes that of the `division`. Latent classes go
    up to 10, or to `min` if that is more."""


class ChoiceSettings(Closed):
    min_cluster_share: float = Field(0.01, ge=0, lt=0.5)
    """Settings that leave a cluster smaller than this are ruled out."""


class MethodSettings(MapSettings, MixtureSettings, ChoiceSettings):
    """All that the Methods paragraph reports."""


class Settings(Describing, Analysis, MethodSettings, Naming):
    """Which clusters of these visits are reproducible, if any?"""

    @model_validator(mode="before")
    @classmethod
    def _keeps_a_given_split(cls, given: Any) -> Any:
        has_split = isinstance(given, dict) and "split" in given
        return {"cross_fit_below": 0} | given if has_split else given

    def columns(self) -> list[str]:
        """Return the cohort's columns that the settings name."""
        named = [*self.outcome_columns(), *self.adjust, *filter(None, [self.truth])]
        return [*(self.features or []), *self.exclude, *named]

    def tabulated(self) -> list[str]:
        """Return the outcomes without times, which the paper compares among test patients."""
        return list(dict.fromkeys(own.event for own in self.outcomes.values() if not own.time))

    def takes_every_column(self) -> bool:
        """Return whether the features are left to the default."""
        return self.features is None


def fold_numbers(settings: MapSettings) -> range:
    """Return the numbers of the folds."""
    return range(settings.folds)
