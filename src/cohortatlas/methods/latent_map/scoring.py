"""Scoring every setting on validation patients."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part, Study
from cohortatlas.methods.latent_map.grid import TrainedRun, networks
from cohortatlas.methods.latent_map.held_out import Baseline, scored_points, scored_rows
from cohortatlas.methods.latent_map.metrics import RATIOS, Reference, area_ratios
from cohortatlas.methods.latent_map.phenotypes import patient_status
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.settings import PhenotypeSettings
from cohortatlas.results.overlap import numbered
from cohortatlas.stats.seeds import rng_for

AUTOENCODER = "autoencoder"
MAX_PAIRS = {"validation": 30_000, "test": 200_000}


@dataclass(frozen=True)
class Judge:
    """Scores maps of one part's patients."""

    points: np.ndarray
    reference: Reference
    status: np.ndarray
    """Of the phenotype in focus; all unknown if there is none."""
    people: np.ndarray

    @classmethod
    def of(cls, study: Study, profiles: Profiles, settings: PhenotypeSettings, part: Part) -> Self:
        points = scored_points(profiles, part, study.seed)
        patients = study.cohort.take(scored_rows(profiles, part, study.seed))
        status = np.full(len(points), np.nan)
        if focus := settings.focus_label():
            status = patient_status(patients, settings)[focus].to_numpy()
        reference = Reference.of(points, MAX_PAIRS[part], rng_for(study.seed, "pairs", part))
        return cls(points, reference, status, numbered(patients.identity["person"]))

    @property
    def variance(self) -> float:
        return self.points.var(axis=0).sum() or np.nan

    def scores(self, positions: np.ndarray) -> dict[str, float]:
        ratios = area_ratios(positions, self.status[None])[0]
        return self.reference.fidelity(positions) | dict(zip(RATIOS, ratios, strict=True))


def score_slice(trained: list[TrainedRun], judge: Judge) -> pd.DataFrame:
    rows = []
    # A run that diverged is scored as NaN, which needs no warning.
    with np.errstate(invalid="ignore", over="ignore"):
        for setting, network in networks(trained):
            positions = network.encode(judge.points)
            error = np.square(network.decode(positions) - judge.points).sum(axis=1).mean()
            scores = judge.scores(positions) | {"variance_explained": 1 - error / judge.variance}
            rows.append({"map": AUTOENCODER} | setting | scores)
    return pd.DataFrame(rows)


def score_baselines(baselines: Iterable[Baseline], judge: Judge) -> pd.DataFrame:
    return pd.DataFrame([{"map": b.name} | judge.scores(b.validation) for b in baselines])
