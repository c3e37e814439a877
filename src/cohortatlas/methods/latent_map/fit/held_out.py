"""The patients on whom maps are scored, and their neighbours: the same ones for every map."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.study import Part
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.stats.seeds import at_most, rng_for

MAX_ROWS = {"train": 20_000, "validation": 2_000, "test": 3_000}


@dataclass(frozen=True)
class Baseline:
    """Where another kind of map puts the scored patients."""

    name: str
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def scored_rows(profiles: Profiles, part: Part, seed: int) -> np.ndarray:
    """Return the positions in the study of the part's patients on whom maps are scored."""
    return at_most(MAX_ROWS[part], profiles.rows_of(part), rng_for(seed, "scored", part))


def scored_points(profiles: Profiles, part: Part, seed: int) -> np.ndarray:
    """Return the scaled features of the `scored_rows`."""
    return profiles.points[profiles.rows.searchsorted(scored_rows(profiles, part, seed))]
