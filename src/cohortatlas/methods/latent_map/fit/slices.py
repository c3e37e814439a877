"""The step that trains one slice of the grid."""

from cohortatlas.methods.latent_map.fit.grid import TrainedRun
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.training import train_slice
from cohortatlas.methods.latent_map.settings import GridSettings


def train_on_profiles(
    profiles: Profiles, settings: GridSettings, part: str, seed: int
) -> list[TrainedRun]:
    """Train one slice of the grid on the training patients."""
    return train_slice(profiles.points_of("train"), settings, part, seed)
