"""The latent class and profile models that one fold proposes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from cohortatlas.clustering.class_search import (
    SEARCH_ROWS,
    ClassSearch,
    completed,
    from_posteriors,
    refined,
)
from cohortatlas.clustering.heaps import heaps_cut
from cohortatlas.clustering.latent_classes import (
    COVARIANCES,
    Covariance,
    LatentClasses,
    Observations,
    relative_entropy,
)
from cohortatlas.clustering.scaling import Scaling
from cohortatlas.clustering.separation import MIN_SEPARATION, separation
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, compact
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.model import ClassModel
from cohortatlas.methods.stable_clusters.settings import MixtureSettings
from cohortatlas.methods.stable_clusters.space import scaling_of
from cohortatlas.stats.seeds import at_most, rng_for

SHARED: Covariance = "shared covariance"
NUMBERS_ONLY = "shared covariance, numbers only"
"""A latent profile model. Its likelihood cannot be compared with those that include categories."""
KINDS: dict[str, Covariance] = {**{own: own for own in COVARIANCES}, NUMBERS_ONLY: SHARED}
MAX_LATENT_CLASSES = 10
MAX_CONFUSION = 0.3
"""The share of the smaller of two classes that the model may expect to misplace between them."""
DISTINCT = 3.3
"""Standard deviations. Slices of one class that varies in severity seldom lie as far apart."""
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
    for kind, covariance in KINDS.items():
        used, data, can_fit = scaling, everything, everything[0].allows(covariance)
        if kind == NUMBERS_ONLY and (can_fit := can_fit and not scaling.is_number.all()):
            used = scaling.without(scaling.variables[~scaling.is_number])
            data = [used.observations(matrix) for matrix in matrices]
        own, validation, held_out = data
        search = ClassSearch(own, covariance, rng_for(study.seed, "classes", part, kind))
        fits = _fits(search, sizes) if can_fit else {}
        for k in sizes:
            model, scores = None, {}
            labels = [np.zeros(len(own)), np.zeros(len(validation))]
            if classes := fits.get(k):
                model, scores = ClassModel(used, classes, heaped), _scores(classes, own, held_out)
                labels = [classes.probabilities(rows).argmax(axis=1) for rows in (own, validation)]
            candidates.append(
                Candidate(None, k, "latent classes", model, *compact(*labels), kind, scores)
            )
    return candidates


def _fits(search: ClassSearch, sizes: list[int]) -> dict[int, LatentClasses]:
    fits = dict(_until_bic_rises(search, sizes))
    if search.covariance == SHARED:
        _prefer_distinct(fits, search.data)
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


def _prefer_distinct(fits: dict[int, LatentClasses], data: Observations) -> None:
    """Replace each indistinct model by the next one with its closest two joined, if that is distinct.

    Cutting a large class by severity can be likelier than setting a small class apart.
    """
    apart = {k: separations(model, data) for k, model in fits.items()}
    for k in sorted(fits, reverse=True):
        if k + 1 not in fits or min(apart[k].values()) >= MIN_SEPARATION:
            continue
        kept, joined = min(apart[k + 1], key=apart[k + 1].__getitem__)
        posteriors = fits[k + 1].probabilities(data).copy()
        posteriors[:, kept] += posteriors[:, joined]
        model = from_posteriors(np.delete(posteriors, joined, axis=1), data, fits[k].covariance)
        if min(separations(model, data).values()) >= DISTINCT:
            model = refined(model, data)
            if min((own := separations(model, data)).values()) >= DISTINCT:
                fits[k], apart[k] = model, own


def _scores(classes: LatentClasses, own: Observations, held_out: Observations) -> dict[str, float]:
    posteriors, likelihoods, _ = classes.expect(held_out)
    return {
        "bic": classes.bic(own),
        "log_likelihood": float(likelihoods.mean()),
        "entropy": relative_entropy(posteriors),
        "mean_posterior": float(posteriors.max(axis=1).mean()),
        "separation": min(separations(classes, own).values()),
    }


def separations(classes: LatentClasses, data: Observations) -> dict[tuple[int, int], float]:
    """Return how many standard deviations apart each two classes lie on their linear discriminant.

    The halves of one Gaussian score 2.7. Classes that the model itself confuses score 0.
    """
    posteriors = classes.probabilities(data)
    labels, found = posteriors.argmax(axis=1), {}
    if classes.covariance == "varying variances":
        pooled = np.broadcast_to(classes.weights @ classes.spread, classes.spread.shape)
        classes = replace(classes, spread=pooled)
    if classes.covariance == "shared covariance":
        # A number left at its mean would be at odds with those that it is correlated with.
        data = completed(data)
    scores = data.weighted(classes.coefficients())
    for a, b in combinations(range(classes.k), 2):
        odds, pair = scores[a] - scores[b], posteriors[:, [a, b]]
        first, second = odds[labels == a], odds[labels == b]
        is_confused = pair.min(axis=1).sum() > MAX_CONFUSION * pair.sum(axis=0).min()
        found[a, b] = 0.0
        if min(len(first), len(second)) > 2 and not is_confused:
            found[a, b] = separation(first, second)
    return found
