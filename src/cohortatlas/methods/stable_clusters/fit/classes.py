"""The latent class and profile models that one fold proposes."""

from collections.abc import Iterator

import numpy as np

from cohortatlas.clustering.class_search import SEARCH_ROWS, ClassSearch
from cohortatlas.clustering.distinct_classes import (
    Fits,
    fit_varying_covariances,
    prefer_distinct,
    separations,
)
from cohortatlas.clustering.heaps import heaps_cut
from cohortatlas.clustering.latent_classes import (
    COVARIANCES,
    SHARED,
    VARYING,
    Covariance,
    LatentClasses,
    Observations,
    relative_entropy,
)
from cohortatlas.clustering.scaling import Scaling
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, compact
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.model import ClassModel
from cohortatlas.methods.stable_clusters.settings import MixtureSettings
from cohortatlas.methods.stable_clusters.space import scaling_of
from cohortatlas.stats.seeds import at_most, rng_for

NUMBERS_ONLY = "shared covariance, numbers only"
"""A latent profile model. Its likelihood cannot be compared with those that include categories."""
KINDS: dict[str, Covariance] = {**{own: own for own in COVARIANCES}, NUMBERS_ONLY: SHARED}
MAX_LATENT_CLASSES = 10
MAX_HEAP_ROUNDS = 3
PATIENCE = 2
"""How many more classes are tried after BIC's best."""


def fit_latent_classes(
    study: Study, fold: Fold, settings: MixtureSettings, part: int
) -> list[Candidate]:
    """Fit each kind of model at every k. The order is the same for every fold."""
    coding, unseen = fold.space.coding, fold.unseen_rows
    matrices = [
        coding.matrix(study.cohort.take(rows)) for rows in (fold.rows, fold.validation_rows, unseen)
    ]
    related = fold.space.scaling or scaling_of(coding, matrices[0])
    scaling = _without_heaps(related, matrices[0], rng_for(study.seed, "heaps", part))
    heaped = tuple(np.setdiff1d(related.columns, scaling.columns).tolist())
    sizes = [k for k in settings.k.values() if k <= max(MAX_LATENT_CLASSES, settings.k.min)]
    everything = [scaling.observations(matrix) for matrix in matrices]
    candidates = []
    fitted: dict[str, Fits] = {}
    for kind, covariance in KINDS.items():
        used, data, can_fit = scaling, everything, everything[0].allows(covariance)
        if kind == NUMBERS_ONLY and (can_fit := can_fit and not scaling.is_number.all()):
            used = scaling.without(scaling.variables[~scaling.is_number])
            data = [used.observations(matrix) for matrix in matrices]
        own, validation, held_out = data
        search = ClassSearch(own, covariance, rng_for(study.seed, "classes", part, kind))
        fits = fitted[kind] = _fits(search, sizes, fitted) if can_fit else {}
        for k in sizes:
            model = None
            scores: dict[str, float] = {}
            labels = [np.zeros(len(own)), np.zeros(len(validation))]
            if classes := fits.get(k):
                model = ClassModel(used, classes, heaped)
                posteriors, scores = _scored(classes, own, held_out)
                labels = [p.argmax(axis=1) for p in (posteriors, classes.probabilities(validation))]
            candidates.append(
                Candidate(None, k, "latent classes", model, *compact(*labels), kind, scores)
            )
    return candidates


def _fits(search: ClassSearch, sizes: list[int], simpler: dict[str, Fits]) -> Fits:
    if search.covariance == VARYING:
        starts = simpler[SHARED], simpler["varying variances"]
        return fit_varying_covariances(*starts, search.data, search.rng)
    fits = dict(_until_bic_rises(search, sizes))
    if search.covariance == SHARED:
        prefer_distinct(fits, search.data)
    return fits


def _without_heaps(scaling: Scaling, matrix: np.ndarray, rng: np.random.Generator) -> Scaling:
    """Leave out numbers at whose heap two classes are cut, as when 0 stands for missing.

    Models with more classes would make that cut too, and all be ruled out for it.
    """
    matrix = matrix[at_most(SEARCH_ROWS, np.arange(len(matrix)), rng)]
    for _ in range(MAX_HEAP_ROUNDS):
        heaped = _heaped_numbers(scaling, matrix, rng)
        if not len(heaped) or len(set(scaling.variables) - set(heaped)) < 2:
            break
        scaling = scaling.without(heaped)
    return scaling


def _heaped_numbers(scaling: Scaling, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    data, values = scaling.observations(matrix), scaling.standardised(matrix)
    search = ClassSearch(data, SHARED if data.allows(SHARED) else "equal variances", rng)
    numbers = scaling.variables[scaling.is_number]
    labels = search.fit(2).probabilities(data).argmax(axis=1)
    return np.intersect1d(heaps_cut(values, scaling.variables, labels), numbers)


def _until_bic_rises(search: ClassSearch, sizes: list[int]) -> Iterator[tuple[int, LatentClasses]]:
    model, bics = None, []
    for k in sizes:
        model = search.fit(k, fewer=model)
        yield k, model
        bics.append(model.bic(search.data))
        if len(bics) - 1 - np.argmin(bics) >= PATIENCE:
            return


def _scored(
    classes: LatentClasses, own: Observations, held_out: Observations
) -> tuple[np.ndarray, dict[str, float]]:
    """Return the fold's own patients' posteriors, and the model's scores."""
    fitted, own_likelihoods, _ = classes.expect(own)
    posteriors, likelihoods, _ = classes.expect(held_out)
    return fitted, {
        "bic": classes.bic(own, own_likelihoods),
        "log_likelihood": float(likelihoods.mean()),
        "entropy": relative_entropy(posteriors),
        "mean_posterior": float(posteriors.max(axis=1).mean()),
        "separation": min(separations(classes, own, fitted).values()),
    }
