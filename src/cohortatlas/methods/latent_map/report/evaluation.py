"""Everything that is reported about the chosen map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import PARTS, Study
from cohortatlas.describe.labels import Labels
from cohortatlas.methods.latent_map.fit.choice import Choice
from cohortatlas.methods.latent_map.fit.held_out import Baseline, scored_rows
from cohortatlas.methods.latent_map.fit.phenotypes import derived_from, focus_status, open_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.scoring import NeighbourScorer, Scorer
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.report.comparison import (
    compare,
    compared_maps,
    neighbour_aucs,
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
    cases_excluded: np.ndarray
    """For everyone in the study: 1 for an excluded case of the focus, 0 for another case, or NaN."""
    patients: Cohort
    """Those who are not excluded, as in the next three."""
    is_held_out: np.ndarray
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
    status = open_status(patients, settings, model.forecast)
    given_away = derived_from(patients, settings, model.space.features)
    # Whether a feature will later cross a threshold is a fair question.
    given_away = [n for n in given_away if not (model.forecast and model.forecast.is_dated(n))]
    focus, aucs = settings.focus_label(), {}
    if focus and focus not in given_away:
        aucs = neighbour_aucs(
            choice, baselines, NeighbourScorer.of(study, profiles, settings, scorer)
        )
    tested = at_most(MAX_TEST_ROWS, profiles.rows_of("test"), rng_for(study.seed, "accuracy"))
    tested = profiles.rows.searchsorted(tested)
    statuses = status.iloc[tested].drop(columns=given_away)
    accuracy, calibration = risk_accuracy(model, patients.take(tested), statuses)
    ids = study.cohort.ids.array[scored_rows(profiles, "test", study.seed)]
    private = examples(study, profiles, model, settings) | _points(maps, ids, scorer, study.seed)
    exclusions = model.space.exclusions(model.space.values(study.cohort))
    is_case = focus_status(study, profiles, settings, np.arange(len(exclusions))) == 1
    return Evaluation(
        settings=settings,
        model=model,
        choice=choice,
        seed=study.seed,
        exclusions=exclusions,
        cases_excluded=np.where(is_case, exclusions.notna(), np.nan),
        is_held_out=profiles.split != PARTS.index("train"),
        labels=Labels(study.cohort),
        validation=Scorer.of(study, profiles, settings, "validation"),
        test=scorer,
        patients=patients,
        positions=model.network.encode(profiles.points),
        status=status,
        given_away=given_away,
        comparison=compare(maps, aucs, choice, scorer, study.seed),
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
