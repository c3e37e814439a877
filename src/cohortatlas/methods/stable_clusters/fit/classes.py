"""The latent class and profile models that one fold proposes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from cohortatlas.clustering.class_search import ClassSearch, completed
from cohortatlas.clustering.latent_classes import (
    COVARIANCES,
    LatentClasses,
    Observations,
    relative_entropy,
)
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, compact
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.model import ClassModel
from cohortatlas.methods.stable_clusters.settings import MixtureSettings
from cohortatlas.methods.stable_clusters.space import scaling_of
from cohortatlas.stats.seeds import rng_for

MAX_LATENT_CLASSES = 10
MAX_CONFUSION = 0.3
"""The share of the smaller of two classes that the model may expect to misplace between them."""
PATIENCE = 2
"""How many more classes are tried after BIC's best."""


def fit_latent_classes(
    study: Study, fold: Fold, settings: MixtureSettings, part: int
) -> list[Candidate]:
    """Fit each kind of covariance at every k. The order is the same for every fold."""
    coding, unseen = fold.space.coding, fold.unseen_rows
    matrices = [
        coding.matrix(study.cohort.take(rows)) for rows in (fold.rows, fold.validation_rows, unseen)
    ]
    scaling = fold.space.scaling or scaling_of(coding, matrices[0])
    own, validation, held_out = map(scaling.observations, matrices)
    sizes = [k for k in settings.k.values() if k <= max(MAX_LATENT_CLASSES, settings.k.min)]
    candidates = []
    for covariance in COVARIANCES:
        search = ClassSearch(own, covariance, rng_for(study.seed, "classes", part, covariance))
        fits = dict(_until_bic_rises(search, sizes)) if own.allows(covariance) else {}
        for k in sizes:
            model, scores = None, {}
            labels = [np.zeros(len(own)), np.zeros(len(validation))]
            if classes := fits.get(k):
                model, scores = ClassModel(scaling, classes), _scores(classes, own, held_out)
                labels = [classes.probabilities(data).argmax(axis=1) for data in (own, validation)]
            rows, validated = compact(*labels)
            candidates.append(
                Candidate(None, k, "latent classes", model, rows, validated, covariance, scores)
            )
    return candidates


def _until_bic_rises(search: ClassSearch, sizes: list[int]) -> Iterator[tuple[int, LatentClasses]]:
    model, bics = None, []
    for k in sizes:
        model = search.fit(k, fewer=model)
        yield k, model
        bics.append(model.bic(search.data))
        if len(bics) - 1 - np.argmin(bics) >= PATIENCE:
            return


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
    scores = classes.coefficients() @ data.terms
    for a, b in combinations(range(classes.k), 2):
        odds, pair = scores[a] - scores[b], posteriors[:, [a, b]]
        first, second = odds[labels == a], odds[labels == b]
        is_confused = pair.min(axis=1).sum() > MAX_CONFUSION * pair.sum(axis=0).min()
        found[a, b] = 0.0
        if min(len(first), len(second)) > 2 and not is_confused:
            spread = (first.std() + second.std()) / 2
            found[a, b] = float((first.mean() - second.mean()) / max(spread, 1e-3))
    return found
