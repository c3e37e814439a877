"""The networks of the grid."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the GPU benchmark runs without pydantic
    from cohortatlas.methods.code_clusters.settings import NetworkSettings


DENOISING, PLAIN = "Denoising autoencoder", "Plain autoencoder"
FINAL = "Final map"
"""The denoising autoencoder's space, laid out with the clusters."""


@dataclass(frozen=True)
class Design:
    """One autoencoder's noise and layer sizes."""

    noise: str
    noise_level: int
    latent_size: int
    hidden_size: int

    @property
    def kind(self) -> str:
        """DENOISING or PLAIN."""
        return DENOISING if self.noise_level else PLAIN

    def widths(self, n_codes: int) -> list[int]:
        """Return the layers' widths, from the input to the output."""
        outer = [n_codes, *filter(None, [self.hidden_size])]
        return [*outer, self.latent_size, *outer[::-1]]


def designs(settings: "NetworkSettings") -> list[Design]:
    """Return every denoising autoencoder of the grid, then a plain one of each shape."""
    noises = [*product(settings.noise, settings.noise_level), ("none", 0)]
    shapes = product(settings.latent_size, settings.hidden_size)
    return list(dict.fromkeys(Design(*noise, *shape) for noise, shape in product(noises, shapes)))
