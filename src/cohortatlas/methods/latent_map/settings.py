"""Settings of latent_map; the defaults are the paper's grid."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cohortatlas.cohort.cohort import Rule
from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.settings.expressions import names_in
from cohortatlas.settings.shared import Analysis, Closed, Names, OneOrMany

NONE_OF_THE_OTHERS = "none of the others"

Activation = Literal["relu", "sigmoid"]
Layers = Annotated[list[Annotated[int, Field(ge=1, le=128)]], OneOrMany, Field(max_length=6)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Reach = Annotated[float, Field(gt=0)]
AveragedIfListed = BeforeValidator(
    lambda value: dict.fromkeys(map(str, value), "mean") if isinstance(value, list) else value
)


class FeatureSettings(Closed):
    features: Annotated[dict[str, Rule] | None, AveragedIfListed] = Field(None, min_length=1)
    """Columns or patterns such as `lab_*`, each with the rule that reduces a patient's measurements
    to the worst status. In a plain list, every rule is `mean`. By default, each
    well-filled column of numbers that is not behind a phenotype, category or variable."""
    exclude: Names = []
    """Columns or patterns that are not features."""
    log: Names = []
    """Skewed features to take as log(1 + value)."""
    fence: Reach | dict[str, Reach] | None = 3.0
    """Exclude patients with a value this many interquartile ranges beyond the training quartiles.
    One number serves every feature, `{plt: 1.5}` fences only those named, and `null` none."""


class GridSettings(Closed):
    layers: list[Layers] | None = Field(None, min_length=1, max_length=30)
    """The encoders' hidden layers, such as `[[], [3], [5, 4]]`; decoders mirror them. By default
    the paper's nine, widened if there are more than five features."""
    activation: Annotated[list[Activation], OneOrMany] = Field(["relu", "sigmoid"], min_length=1)
    """Activation functions."""
    learning_rate: Annotated[list[Rate], OneOrMany] = Field(
        [5e-3, 1e-3, 5e-4, 1e-4, 5e-5, 1e-5], min_length=1, max_length=20
    )
    """Adam's learning rates."""
    epochs: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], OneOrMany] = Field(
        [10, 30, 50, 100, 150, 250, 350, 500], min_length=1, max_length=30
    )
    """Lengths of training. Each is a checkpoint of one run."""
    batch_size: Annotated[list[Annotated[int, Field(ge=1, le=4_096)]], OneOrMany] = Field(
        [16, 32], min_length=1, max_length=10
    )
    """Patients in a step."""
    sample: int = Field(20_000, ge=100)
    """The most training patients that the networks learn from."""
    slices: int = Field(1, ge=1, le=64)
    """Parallel jobs for each batch size."""


class BaselineSettings(Closed):
    baselines: Annotated[list[Literal["tsne", "umap"]], OneOrMany] = ["tsne", "umap"]
    """Maps to compare with, beside PCA."""


class PhenotypeSettings(Closed):
    phenotypes: Names = []
    """Yes/no columns or flags, each of which gets a density map and a risk."""
    categories: dict[str, str] = {}
    """Further phenotypes, by which patients are also tabulated. Each is a condition, such as
    `shock or ascites`, or the words `none of the others`."""
    focus: str | None = None
    """The phenotype or category that the map should gather tightly; the first by default."""

    @field_validator("categories")
    @classmethod
    def _are_conditions(cls, categories: dict[str, str]) -> dict[str, str]:
        if categories and not _columns_behind(categories):
            raise ValueError("at least one category must be a condition on a column")
        return categories

    @model_validator(mode="after")
    def _names_are_clear(self) -> Self:
        names = self.labels()
        if len(set(map(key, names))) < len(names):
            raise ValueError("every phenotype and category needs a name of its own")
        if self.focus and not find(self.focus, names):
            raise ValueError("focus must be one of the phenotypes or categories")
        return self

    def labels(self) -> list[str]:
        """Return the names of the phenotypes, then of the categories."""
        return [*self.phenotypes, *self.categories]

    def focus_label(self) -> str | None:
        """Return the phenotype or category in focus, or None if there are none."""
        return find(self.focus, self.labels()) if self.focus else next(iter(self.labels()), None)


class Preference(Closed):
    """Parts of the setting that the user fixes."""

    layers: Layers | None = None
    """The encoder's hidden layers."""
    activation: Activation | None = None
    """The activation function."""
    learning_rate: float | None = None
    """The learning rate."""
    epochs: int | None = None
    """The length of training."""
    batch_size: int | None = None
    """The batch size."""

    def fixed(self) -> dict[str, Any]:
        """Return the parts that were given, by name."""
        return self.model_dump(exclude_none=True)


class ChoiceSettings(PhenotypeSettings):
    min_spearman: float | None = Field(None, ge=0, le=1)
    """How well the chosen map must keep distances. By default 0.83, or nine tenths of the grid's
    best if that is lower; 1 chooses the best."""
    choose: Preference = Preference()
    """Choose only among the settings that match, such as `{layers: [3], activation: sigmoid}`."""
    neighbours: int = Field(100, ge=5, le=1_000)
    """How many of the nearest training patients give a risk; at most a tenth of them are used."""


class ProfileSettings(FeatureSettings, PhenotypeSettings):
    """The features, and the columns that are kept out of them if they are not listed."""

    variables: Names = []
    """Further columns to map and tabulate. Measurements are averaged; a sign is yes if it ever was."""

    def outcomes(self) -> list[str]:
        """Return the columns behind the phenotypes and categories."""
        return [*self.phenotypes, *_columns_behind(self.categories)]


class DisplaySettings(Closed):
    show_patients: Names = Field([], max_length=12)
    """Ids whose trajectories and similar patients are drawn; some test patients by default."""


class MethodSettings(
    ProfileSettings, GridSettings, BaselineSettings, ChoiceSettings, DisplaySettings
):
    """All that the findings draw on."""

    @model_validator(mode="after")
    def _preference_is_in_the_grid(self) -> Self:
        for name, value in self.choose.fixed().items():
            if (tried := getattr(self, name)) is not None and value not in tried:
                raise ValueError(f"choose.{name} must be one of the grid's values, {tried}")
        return self


class Settings(Analysis, MethodSettings):
    """Where is this patient, where heading, and who was similar?"""

    def columns(self) -> list[str]:
        """Return the columns and patterns that the settings name."""
        fenced = self.fence if isinstance(self.fence, dict) else {}
        named = [*(self.features or []), *self.exclude, *self.log, *fenced, *self.variables]
        return named + self.outcomes()

    def compared_by(self) -> str | None:
        """Return the phenotype in focus, or else the first."""
        return find(self.focus or "", self.phenotypes) or next(iter(self.phenotypes), None)

    def definitions(self) -> dict[str, str]:
        """Return the categories' conditions."""
        return self.categories

    def risk_conditions(self) -> dict[str, str]:
        """Return each category's condition."""
        stated = {name: c for name, c in self.categories.items() if c != NONE_OF_THE_OTHERS}
        rest = " and ".join(f"not ({condition})" for condition in stated.values())
        return dict.fromkeys(self.categories, rest) | stated

    def profile_step(self) -> type[FeatureSettings]:
        """Return the class of the settings that decide the profiles.

        Listed features depend on no phenotype, so that editing one retrains nothing.
        """
        return FeatureSettings if self.features else ProfileSettings

    def unlabelled(self, cohort: CohortSpec) -> CohortSpec:
        """Return the cohort with only those flags that select rows or decide the features."""
        read = [*(self.features or self.outcomes()), *(names_in(self.where) if self.where else [])]
        read += self.split.columns()
        for name, flag in reversed(cohort.flags.items()):
            read += flag.sources() if matching(read, [name]) else []
        flags = {name: cohort.flags[name] for name in matching(read, cohort.flags)}
        return cohort.model_copy(update={"flags": flags})


def slice_names(settings: GridSettings) -> list[str]:
    """Name each training job by its batch size and part, such as `16_0`."""
    sizes = sorted(set(settings.batch_size))
    return [f"{size}_{part}" for size in sizes for part in range(settings.slices)]


def _columns_behind(categories: dict[str, str]) -> list[str]:
    conditions = (text for text in categories.values() if text != NONE_OF_THE_OTHERS)
    return [name for condition in conditions for name in names_in(condition)]
