"""The study's patients who are not excluded, as the networks take them."""

from dataclasses import dataclass

import numpy as np

from cohortatlas.cohort.study import PARTS, Part, Study
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.settings import ProfileSettings
from cohortatlas.methods.latent_map.space import MIN_ROWS, Space, worst_status


@dataclass(frozen=True)
class Profiles:
    space: Space
    rows: np.ndarray
    """Their positions in the study."""
    split: np.ndarray
    points: np.ndarray

    def rows_of(self, part: Part) -> np.ndarray:
        return self.rows[self.split == PARTS.index(part)]

    def points_of(self, part: Part) -> np.ndarray:
        return self.points[self.split == PARTS.index(part)]


def reduce_profiles(study: Study, settings: ProfileSettings) -> Profiles:
    space = Space.fit(study.part("train"), settings)
    values = worst_status(study.cohort, space.rules)
    rows = np.flatnonzero(space.exclusions(values).isna())
    profiles = Profiles(space, rows, study.split[rows], space.points(values[rows]))
    for part in PARTS[1:]:
        if len(points := profiles.points_of(part)) < MIN_ROWS[part] or not np.ptp(points, 0).any():
            raise InputError(
                f"latent_map needs {MIN_ROWS[part]} {part} patients who have every feature and are "
                f"not all alike. Add patients, or raise `split.{part}`."
            )
    return profiles
