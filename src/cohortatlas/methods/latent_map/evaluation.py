"""Everything that is reported about the chosen map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.methods.latent_map.accuracy import risk_accuracy
from cohortatlas.methods.latent_map.choice import Choice
from cohortatlas.methods.latent_map.comparison import (
    compare,
    compared_maps,
    shepard_bands,
    spearman_interval,
)
from cohortatlas.methods.latent_map.examples import examples
from cohortatlas.methods.latent_map.held_out import Baseline, scored_rows
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.phenotypes import defined_by_features, patient_status
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.scoring import Judge
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.methods.latent_map.space import worst_status
from cohortatlas.results.counts import is_small
from cohortatlas.results.overlap import numbered, people_in
from cohortatlas.stats.seeds import at_most, rng_for

MAX_TEST_ROWS = 20_000
MAX_DRAWN_PAIRS = 5_000


@dataclass(frozen=True)
class Evaluation:
    settings: MethodSettings
    model: Model
    choice: Choice
    seed: int
    exclusions: pd.Series
    """For everyone in the study, as are the next two."""
    people: np.ndarray
    listed_gaps: np.ndarray
    """(n_features, n_rows): masks of the gaps that are common enough to be on the data page."""
    patients: Cohort
    """Those who are not excluded, as in the next two."""
    positions: np.ndarray
    status: pd.DataFrame
    given_away: list[str]
    """Phenotypes that are defined by a feature."""
    comparison: pd.DataFrame
    spearman_interval: tuple[float, float]
    shepard: pd.DataFrame
    accuracy: pd.DataFrame
    calibration: pd.DataFrame
    private: dict[str, pd.DataFrame]

    @property
    def left_out(self) -> tuple[int, ...]:
        """The excluded people, and those of them beyond each count of gaps on the data page."""
        excluded = self.exclusions.notna().to_numpy()
        return tuple(people_in(r, self.people) for r in (excluded, *(excluded & ~self.listed_gaps)))


def evaluate(
    study: Study,
    profiles: Profiles,
    model: Model,
    choice: Choice,
    baselines: list[Baseline],
    settings: MethodSettings,
) -> Evaluation:
    judge = Judge.of(study, profiles, settings, "test")
    maps = compared_maps(choice, baselines, judge)
    patients = study.cohort.take(profiles.rows)
    status = patient_status(patients, settings)
    given_away = defined_by_features(patients, settings, model.space.features)
    tested = at_most(MAX_TEST_ROWS, profiles.rows_of("test"), rng_for(study.seed, "accuracy"))
    tested = profiles.rows.searchsorted(tested)
    statuses = status.iloc[tested].drop(columns=given_away)
    people = numbered(patients.identity["person"].iloc[tested])
    accuracy, calibration = risk_accuracy(
        model, profiles.points[tested], statuses, people, study.seed
    )
    ids = study.cohort.ids.array[scored_rows(profiles, "test", study.seed)]
    private = examples(study, profiles, model, settings) | _points(maps, ids, judge, study.seed)
    values = worst_status(study.cohort, model.space.rules)
    gaps = np.isnan(values).T
    return Evaluation(
        settings=settings,
        model=model,
        choice=choice,
        seed=study.seed,
        exclusions=model.space.exclusions(values),
        people=numbered(study.cohort.identity["person"]),
        listed_gaps=gaps[~is_small(gaps.sum(axis=1))],
        patients=patients,
        positions=model.network.encode(profiles.points),
        status=status,
        given_away=given_away,
        comparison=compare(maps, choice, judge, study.seed),
        spearman_interval=spearman_interval(maps, judge, study.seed),
        shepard=pd.DataFrame(shepard_bands(maps, judge)),
        accuracy=accuracy,
        calibration=calibration,
        private=private,
    )


def _points(
    maps: dict[str, np.ndarray], ids: object, judge: Judge, seed: int
) -> dict[str, pd.DataFrame]:
    """Each compared map's test patients, and a sample of their pairs."""
    reference = judge.reference
    drawn = at_most(MAX_DRAWN_PAIRS, np.arange(len(reference.distances)), rng_for(seed, "drawn"))
    points, pairs = [], []
    for name, positions in maps.items():
        x, y = positions.T
        points.append(
            pd.DataFrame({"map": name, "id": ids, "x": x, "y": y, "status": judge.status})
        )
        distances = {
            "feature_distance": reference.distances[drawn],
            "map_distance": reference.map_distances(positions)[drawn],
        }
        pairs.append(pd.DataFrame({"map": name} | distances))
    return {
        "maps": pd.concat(points, ignore_index=True),
        "pairs": pd.concat(pairs, ignore_index=True),
    }
