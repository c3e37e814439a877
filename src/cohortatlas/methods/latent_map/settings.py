"""Settings of latent_map; the default grid is the paper's."""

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
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Reach = Annotated[float, Field(gt=0)]
AveragedIfListed = BeforeValidator(
    lambda value: dict.fromkeys(map(str, value), "mean") if isinstance(value, list) else value,
    json_schema_input_type=dict[str, Rule] | list[str] | None,
)


class FeatureSettings(Closed):
    features: Annotated[dict[str, Rule] | None, AveragedIfListed] = Field(None, min_length=1)
    """Columns or patterns such as `lab_*`, each with the rule that reduces a patient's measurements
    to the worst status. In a plain list, every rule is `mean`. By default, each
    well-filled column of numbers that is not behind a phenotype, category or variable."""
    exclude: Names = []
    """Columns or patterns that are not features."""
    log: Names | None = None
    """Features to take as log(1 + value); `[]` for none. By default, those that are skewed to the
    right among training patients."""
    limit: Reach | None = 3.0
    """Beyond this many interquartile ranges from the training quartiles, a value pulls less and
    less on a patient's position. `null` takes every value as it is."""
    fence: Reach | dict[str, Reach] | None = None
    """Exclude patients with a value this many interquartile ranges beyond the training quartiles.
    One number serves every feature, and `{plt: 1.5}` fences only those named."""
    impute: bool = True
    """Fill in a missing feature from the patient's others; `false` excludes the patient."""
    as_of: float | None = Field(None, allow_inf_nan=False)
    """Forecast: use only measurements up to and including this `time`, for outcomes after it."""


class GridSettings(Closed):
    layers: list[Layers] | None = Field(None, min_length=1, max_length=30)
    """The encoders' hidden layers, such as `[[], [3], [5, 4]]`; decoders mirror them. By default,
    the paper's nine."""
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
    """The phenotype or category that the map should set apart; the first by default."""
    onset: dict[str, str] = {}
    """With `as_of`: for a yes/no column or flag that has no times of its own, the column of the
    `time` or date at which it began, such as `{shock: day_of_shock}`."""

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
        if matching([f"{name}{end}" for name in names for end in ("_low", "_high")], names):
            raise ValueError(
                "a name may not be another's with _low or _high, which mark its interval"
            )
        if self.focus and not find(self.focus, names):
            raise ValueError("focus must be one of the phenotypes or categories")
        return self

    def labels(self) -> list[str]:
        """Return the names of the phenotypes, then of the categories."""
        return [*self.phenotypes, *self.categories]

    def focus_label(self) -> str | None:
        """Return the phenotype or category in focus, or None if there are none."""
        return find(self.focus, self.labels()) if self.focus else next(iter(self.labels()), None)


class EncoderSettings(PhenotypeSettings):
    rule: Literal["risk", "paper"] = "risk"
    """`risk` chooses the map whose neighbours best predict the phenotype in focus. `paper` trains no
    encoders, and chooses the autoencoder that gathers it most tightly."""
    label_weights: Annotated[list[Weight], OneOrMany] = Field(
        [0, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 3], max_length=30
    )
    """How much the phenotype in focus counts beside distances, with an encoder for each value. With
    `0` alone, no map sees a label in training; `[]` trains no encoders."""
    steps: int = Field(1_500, ge=1, le=100_000)
    """The length of the encoders' training, in batches."""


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


class NeighbourSettings(PhenotypeSettings):
    neighbours: int = Field(100, ge=5, le=1_000)
    """How many of the nearest training patients give a risk; at most a tenth of them are used."""


class ChoiceSettings(EncoderSettings, NeighbourSettings):
    min_spearman: float | None = Field(None, ge=0, le=1)
    """How well the chosen map must keep distances. The default follows from `rule`, and 1 chooses
    the best."""
    choose: Preference = Preference()
    """Choose by the paper's rule among the autoencoders that match, such as `{layers: [3]}`."""


class ModelSettings(NeighbourSettings):
    time_bin: float | None = Field(None, gt=0, allow_inf_nan=False)
    """The length of a trajectory's bins, in the units of `time`, which are days for dates. By
    default, the usual time between a feature's values."""
    carry_forward: float | None = Field(None, ge=0)
    """For how long a value stands in a trajectory, until it is measured again. By default, twice the
    usual time between that feature's values."""


class ProfileSettings(FeatureSettings, PhenotypeSettings):
    """The features, and the columns that are kept out of them if they are not listed."""

    variables: Names = []
    """Further columns to map and tabulate. Measurements are averaged; a sign is yes if it ever was."""

    def outcomes(self) -> list[str]:
        """Return the columns behind the phenotypes and categories."""
        return [*self.phenotypes, *_columns_behind(self.categories), *self.onset.values()]


class DisplaySettings(Closed):
    show_patients: Names = Field([], max_length=12)
    """Ids whose trajectories and similar patients are drawn; some test patients by default."""


class MethodSettings(
    ProfileSettings, GridSettings, BaselineSettings, ChoiceSettings, ModelSettings, DisplaySettings
):
    """All that the findings draw on."""

    @model_validator(mode="after")
    def _preference_is_in_the_grid(self) -> Self:
        for name, value in self.choose.fixed().items():
            if (tried := getattr(self, name)) is not None and value not in tried:
                raise ValueError(f"choose.{name} must be one of the grid's values, {tried}")
        if self.onset and self.as_of is None:
            raise ValueError("onset has no effect without as_of")
        return self


class Settings(Analysis, MethodSettings):
    """Where is this patient, where heading, and who was similar?"""

    def columns(self) -> list[str]:
        """Return the columns and patterns that the settings name."""
        fenced = self.fence if isinstance(self.fence, dict) else {}
        named = [*(self.features or []), *self.exclude, *(self.log or []), *fenced]
        return named + self.variables + list(self.onset) + self.outcomes()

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
