"""Scoring every setting on validation patients."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part, Study
from cohortatlas.methods.latent_map.fit.grid import TrainedRun, networks
from cohortatlas.methods.latent_map.fit.held_out import Baseline, scored_points, scored_rows
from cohortatlas.methods.latent_map.fit.metrics import RATIOS, Reference, area_ratios
from cohortatlas.methods.latent_map.fit.phenotypes import patient_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.settings import PhenotypeSettings
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.seeds import rng_for

AUTOENCODER = "autoencoder"
MAX_PAIRS = {"validation": 30_000, "test": 200_000}


@dataclass(frozen=True)
class Scorer:
    """Scores maps of one part's patients."""

    points: np.ndarray
    reference: Reference
    status: np.ndarray
    """Of the phenotype in focus; all unknown if there is none."""
    people: np.ndarray

    @classmethod
    def of(cls, study: Study, profiles: Profiles, settings: PhenotypeSettings, part: Part) -> Self:
        """Make the scorer of the validation or the test patients."""
        points = scored_points(profiles, part, study.seed)
        patients = study.cohort.take(scored_rows(profiles, part, study.seed))
        status = np.full(len(points), np.nan)
        if focus := settings.focus_label():
            status = patient_status(patients, settings)[focus].to_numpy()
        reference = Reference.of(points, MAX_PAIRS[part], rng_for(study.seed, "pairs", part))
        return cls(points, reference, status, patients.people)

    @property
    def variance(self) -> float:
        """The total variance of the scaled features; NaN if there is none."""
        return self.points.var(axis=0).sum() or np.nan

    @property
    def n_people(self) -> int:
        """The different people among the scored patients."""
        return len(np.unique(self.people))

    @property
    def n_people_compared(self) -> int:
        """The different people among the cases or among the non-cases, whichever are fewer."""
        return min(people_in(self.status == side, self.people) for side in (0, 1))

    def scores(self, positions: np.ndarray) -> dict[str, float]:
        """Return the FIDELITY scores and the area RATIOS of a map of these patients."""
        ratios = area_ratios(positions, self.status[None])[0]
        return self.reference.fidelity(positions) | dict(zip(RATIOS, ratios, strict=True))


def score_slice(
    study: Study, profiles: Profiles, trained: list[TrainedRun], settings: PhenotypeSettings
) -> pd.DataFrame:
    """Score each of a slice's settings on validation patients."""
    scorer = Scorer.of(study, profiles, settings, "validation")
    rows = []
    # A run that diverged is scored as NaN, which needs no warning.
    with np.errstate(invalid="ignore", over="ignore"):
        for setting, network in networks(trained):
            positions = network.encode(scorer.points)
            error = np.square(network.decode(positions) - scorer.points).sum(axis=1).mean()
            scores = scorer.scores(positions) | {"variance_explained": 1 - error / scorer.variance}
            rows.append({"map": AUTOENCODER} | setting | scores)
    return pd.DataFrame(rows)


def score_baselines(baselines: Iterable[Baseline], scorer: Scorer) -> pd.DataFrame:
    """Score each baseline map on validation patients."""
    return pd.DataFrame([{"map": b.name} | scorer.scores(b.validation) for b in baselines])
