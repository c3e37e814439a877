"""Stability, and the comparison with other representations, on test patients."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.clustering.agreement import (
    adjusted_rand,
    ari_to_truth,
    jaccard_stability,
    matching_numbers,
)
from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.fit.choice import Choice
from cohortatlas.methods.code_clusters.fit.design import DENOISING, FINAL
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.fit.sweep import (
    INDICES,
    DistinctPoints,
    LatentSpace,
    validity,
)
from cohortatlas.methods.code_clusters.model import Map
from cohortatlas.methods.code_clusters.settings import MethodSettings
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.intervals import bootstrap
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

MAX_TEST_ROWS = 20_000
SCORED_ROWS = 4_000


@dataclass(frozen=True)
class Evaluation:
    """The chosen clusters' scores on test patients."""

    jaccard: np.ndarray
    """Each cluster's mean Jaccard index with its partner in refits; NaN without test patients."""
    people: np.ndarray
    """The different test people in each cluster."""
    n_people: int
    """The different test people in all."""
    scores: dict[str, float]
    comparison: pd.DataFrame
    """A row for each representation, clustered as in the paper."""
    maps: pd.DataFrame
    """id, person, panel, x, y and cluster of test patients, on the final map and each other."""


def evaluate(
    study: Study,
    representations: Representations,
    maps: dict[str, Map],
    choice: Choice,
    final_map: Map,
    settings: MethodSettings,
) -> Evaluation:
    """Measure stability over refits, and score each representation's own clusters."""
    codes, rng = representations.codes(study), rng_for(study.seed, "evaluation")
    rows = at_most(MAX_TEST_ROWS, study.rows("test"), rng)
    test, k = codes[rows], choice.k
    labels, people = choice.clusters.labels(test), study.cohort.take(rows).people
    classes = study.cohort.labels(settings.truth).codes[rows] if settings.truth else None

    scores, jaccard = {}, np.full(k, np.nan)
    if k > 1:
        others = np.array([refit.labels(test) for refit in choice.refits])
        jaccard = jaccard_stability(labels, others, k)

        def agreement(i: np.ndarray) -> float:
            return float(np.mean([adjusted_rand(labels[i], other[i]) for other in others]))

        low, high = bootstrap(agreement, people, rng)
        scores = {"refit_ari": agreement(np.arange(len(rows)))}
        scores |= {"refit_ari_low": low, "refit_ari_high": high}
    if classes is not None:
        scores["ari_to_truth"] = ari_to_truth(classes, labels)

    def panel(name: str, its_map: Map, own: np.ndarray) -> pd.DataFrame:
        x, y = its_map.positions(test, choice.clusters).T
        columns = {"id": study.cohort.ids.iloc[rows].array, "person": people, "panel": name}
        return pd.DataFrame(
            columns | {"x": x, "y": y, "own_cluster": own + 1, "cluster": labels + 1}
        )

    comparison, panels = [], [panel(FINAL, final_map, labels)]
    scored = at_most(SCORED_ROWS, np.arange(len(rows)), rng)
    for name, fitted in ({DENOISING: representations.chosen} | representations.comparisons).items():
        space, seed = (
            LatentSpace.of(fitted.encoder, codes[fitted.rows]),
            seed_for(study.seed, "sweep"),
        )
        own = _nearest_centre_labels(space, choice, test, seed)
        row = {"representation": name, **_indices(fitted.encoder.encode(test[scored]), own[scored])}
        row["ari_to_final"] = adjusted_rand(labels, own) if k > 1 else np.nan
        comparison.append(
            row if classes is None else row | {"ari_to_truth": ari_to_truth(classes, own)}
        )
        panels.append(panel(name, maps[name], matching_numbers(labels, own, k)[own]))
    return Evaluation(
        jaccard,
        np.array([people_in(labels == cluster, people) for cluster in range(k)]),
        int(people.max()) + 1,
        scores,
        pd.DataFrame(comparison),
        pd.concat(panels, ignore_index=True),
    )


def _nearest_centre_labels(
    space: LatentSpace, choice: Choice, test: sparse.csr_array, seed: int
) -> np.ndarray:
    k = min(choice.k, len(space.cloud.points))
    if k == 1:
        return np.zeros(test.shape[0], int)
    return space.centres(space.labellings(choice.algorithm, [k], seed)[k]).labels(test)


def _indices(latent: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Return the validity indices but BIC, which cannot be compared between spaces."""
    cloud = DistinctPoints.of(latent)
    present, labels = np.unique(labels[cloud.first_rows], return_inverse=True)
    if len(present) < 2:
        return dict.fromkeys(INDICES[:2], np.nan)
    found = validity(cloud, {("", len(present)): labels}, 0)
    return {index: found[index].item() for index in INDICES[:2]}
