"""Everything that is reported about the chosen map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.latent_map.features import worst_status
from cohortatlas.methods.latent_map.fit.choice import Choice
from cohortatlas.methods.latent_map.fit.held_out import Baseline, scored_rows
from cohortatlas.methods.latent_map.fit.phenotypes import defined_by_features, patient_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.scoring import Scorer
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.report.comparison import (
    compare,
    compared_maps,
    shepard_bands,
    spearman_interval,
)
from cohortatlas.methods.latent_map.report.examples import examples
from cohortatlas.methods.latent_map.report.risks import risk_accuracy
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.stats.seeds import at_most, rng_for

MAX_TEST_ROWS = 20_000
MAX_DRAWN_PAIRS = 5_000


@dataclass(frozen=True)
class Evaluation:
    """The chosen map's scores on test patients, and the patients whom it describes."""

    settings: MethodSettings
    model: Model
    choice: Choice
    seed: int
    labels: Labels
    """Of everyone in the study."""
    exclusions: pd.Series
    """The reason, if any, for everyone in the study."""
    validation: Scorer
    test: Scorer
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

    def marked(self, name: str) -> str:
        """Mark the name of a feature or phenotype, unless the config alone gave it."""
        is_column = name not in self.settings.categories and self.labels.cohort.has(name)
        return self.labels.column(name) if is_column else name


def evaluate(
    study: Study,
    profiles: Profiles,
    model: Model,
    choice: Choice,
    baselines: list[Baseline],
    settings: MethodSettings,
) -> Evaluation:
    """Score the chosen map, its rivals and its risks on test patients."""
    scorer = Scorer.of(study, profiles, settings, "test")
    maps = compared_maps(choice, baselines, scorer)
    patients = study.cohort.take(profiles.rows)
    status = patient_status(patients, settings)
    given_away = defined_by_features(patients, settings, model.space.features)
    tested = at_most(MAX_TEST_ROWS, profiles.rows_of("test"), rng_for(study.seed, "accuracy"))
    tested = profiles.rows.searchsorted(tested)
    statuses = status.iloc[tested].drop(columns=given_away)
    people = patients.people[tested]
    accuracy, calibration = risk_accuracy(model, profiles.points[tested], statuses, people)
    ids = study.cohort.ids.array[scored_rows(profiles, "test", study.seed)]
    private = examples(study, profiles, model, settings) | _points(maps, ids, scorer, study.seed)
    values = worst_status(study.cohort, model.space.rules)
    return Evaluation(
        settings=settings,
        model=model,
        choice=choice,
        seed=study.seed,
        exclusions=model.space.exclusions(values),
        labels=Labels(study.cohort),
        validation=Scorer.of(study, profiles, settings, "validation"),
        test=scorer,
        patients=patients,
        positions=model.network.encode(profiles.points),
        status=status,
        given_away=given_away,
        comparison=compare(maps, choice, scorer, study.seed),
        spearman_interval=spearman_interval(maps, scorer, study.seed),
        shepard=pd.DataFrame(shepard_bands(maps, scorer)),
        accuracy=accuracy,
        calibration=calibration,
        private=private,
    )


def _points(
    maps: dict[str, np.ndarray], ids: object, scorer: Scorer, seed: int
) -> dict[str, pd.DataFrame]:
    """Return each compared map's test patients, and a sample of their pairs."""
    reference = scorer.reference
    drawn = at_most(MAX_DRAWN_PAIRS, np.arange(len(reference.distances)), rng_for(seed, "drawn"))
    points, pairs = [], []
    for name, positions in maps.items():
        x, y = positions.T
        points.append(
            pd.DataFrame({"map": name, "id": ids, "x": x, "y": y, "status": scorer.status})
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
