"""Settings of code_clusters; the defaults are the paper's grid."""

from typing import Annotated, Literal

from pydantic import Field

from cohortatlas.settings.labels import Naming
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis, Closed, Grouping, OneOrMany, Span

Noise = Literal["zero_masking", "salt_and_pepper"]
Algorithm = Literal["ward", "kmeans"]
ALGORITHMS: tuple[Algorithm, ...] = ("ward", "kmeans")


class NetworkSettings(Grouping):
    noise: Annotated[list[Noise], OneOrMany] = Field(
        ["zero_masking", "salt_and_pepper"], min_length=1, max_length=2
    )
    """How the input is corrupted: codes are erased, or set by the toss of a coin."""
    noise_level: Annotated[list[Annotated[int, Field(ge=1)]], OneOrMany] = Field(
        [10, 50, 100], min_length=1, max_length=10
    )
    """How many of a patient's features are corrupted, on average; never more than half."""
    latent_size: Annotated[list[Annotated[int, Field(ge=2, le=200)]], OneOrMany] = Field(
        [5, 10, 20, 30], min_length=1, max_length=10
    )
    """Widths of the latent layer."""
    hidden_size: Annotated[list[Annotated[int, Field(ge=0, le=1_000)]], OneOrMany] = Field(
        [0], min_length=1, max_length=5
    )
    """Widths of a further layer on each side of the latent one; 0 for none."""
    max_epochs: int = Field(40, ge=1, le=1_000)
    """The most passes over the training patients."""
    patience: int = Field(3, ge=1)
    """A network stops after this many epochs without a 1% fall in its validation loss."""
    batch_size: int = Field(128, ge=8, le=4_096)
    """Patients in each step of Adam."""
    learning_rate: float = Field(0.01, gt=0, le=1)
    """Adam's step size."""
    max_codes: int = Field(1_000, ge=2, le=20_000)
    """How many of the commonest codes the networks read."""
    sample: int = Field(8_000, ge=100, le=50_000)
    """The most undersampled patients on whom networks are trained and swept."""
    repeats: int = Field(3, ge=1, le=50)
    """How often the whole procedure is repeated on a new sample, for the verdict and stability."""


class MapSettings(Closed):
    perplexity: float = Field(30, ge=2, le=200)
    """t-SNE's neighbourhood size."""
    map_sample: int = Field(2_500, ge=100, le=50_000)
    """The most distinct patients that t-SNE lays out; the rest are placed among them."""


class ChoiceSettings(Closed):
    k: Span = Span(min=2, max=15)
    """The numbers of clusters tried. A single number sets the division, whatever the verdict."""
    algorithm: Algorithm | None = None
    """By default, the one that scores better on validation patients."""
    refine: bool = True
    """Refine the clusters by a mixture model of the codes. If false, patients go to the nearest
    centre in the latent space, as in the paper."""
    index_codes: bool = True
    """No longer has any effect; accepted so that earlier configs still run."""
    min_cluster_share: float = Field(0.005, ge=0, lt=0.5)
    """A number of clusters that leaves one smaller than this is ruled out."""


class MethodSettings(NetworkSettings, MapSettings, ChoiceSettings):
    """All that the Methods paragraph reports."""

    truth: str | None = None
    """A column of known classes, against which the clusters are scored."""


class Settings(Describing, Analysis, MethodSettings, Naming):
    """Which subtypes hide in diagnosis and drug codes?"""

    def columns(self) -> list[str]:
        """Return the cohort's columns that the analysis names."""
        return [*self.outcome_columns(), *self.adjust, *filter(None, [self.truth])]

    def needs(self) -> list[str]:
        """Return the tables that the cohort must have."""
        return ["events"]
