"""Scoring every setting on validation patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part, Study
from cohortatlas.describe.risks import Outcomes
from cohortatlas.methods.latent_map.fit.grid import AUTOENCODER, TrainedRun, networks
from cohortatlas.methods.latent_map.fit.held_out import scored_points, scored_rows
from cohortatlas.methods.latent_map.fit.metrics import (
    RATIOS,
    Reference,
    area_ratios,
    has_enough_cases,
)
from cohortatlas.methods.latent_map.fit.phenotypes import focus_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.network import Encoder, Network
from cohortatlas.methods.latent_map.risk import NeighbourRisk
from cohortatlas.methods.latent_map.settings import NeighbourSettings, PhenotypeSettings
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.seeds import rng_for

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
        rows = scored_rows(profiles, part, study.seed)
        status = focus_status(study, profiles, settings, rows)
        reference = Reference.of(points, MAX_PAIRS[part], rng_for(study.seed, "pairs", part))
        return cls(points, reference, status, study.cohort.take(rows).people)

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


@dataclass(frozen=True)
class NeighbourScorer:
    """Scores how well the nearest training patients on a map predict the phenotype in focus."""

    points: np.ndarray
    """The training patients', as is the next."""
    status: np.ndarray
    neighbours: int
    held_out: Scorer

    @classmethod
    def of(
        cls, study: Study, profiles: Profiles, settings: NeighbourSettings, held_out: Scorer
    ) -> Self:
        """Make the scorer of the neighbours of these held-out patients."""
        rows = scored_rows(profiles, "train", study.seed)
        points = scored_points(profiles, "train", study.seed)
        status = focus_status(study, profiles, settings, rows)
        return cls(points, status, neighbour_count(len(rows), settings), held_out)

    def auc(self, past: np.ndarray, positions: np.ndarray) -> float:
        """Return the AUC, from where a map puts the training and the held-out patients."""
        status, known = self.held_out.status, ~np.isnan(self.held_out.status)
        if not (has_enough_cases(status) and has_enough_cases(self.status)):
            return np.nan
        risk = NeighbourRisk(past, self.status, self.neighbours).at(positions[known])
        outcomes = Outcomes(status[known] == 1, np.ones(len(risk)), self.held_out.people[known])
        return outcomes.auc(risk)[0]

    def auc_of(self, network: Network | Encoder) -> float:
        """Return the `auc` of a network's map."""
        return self.auc(network.encode(self.points), network.encode(self.held_out.points))


def neighbour_count(n_past: int, settings: NeighbourSettings) -> int:
    """Return how many of so many training patients give a risk."""
    return min(settings.neighbours, max(5, n_past // 10))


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
