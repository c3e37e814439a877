"""Measuring how distinct latent classes are, and joining those that are slices of one."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from cohortatlas.clustering.class_search import (
    SEARCH_ROWS,
    completed,
    drawn_numbers,
    from_posteriors,
    refined,
)
from cohortatlas.clustering.latent_classes import SHARED, VARYING, LatentClasses, Observations
from cohortatlas.clustering.separation import MIN_SEPARATION, separation
from cohortatlas.stats.seeds import at_most

Fits = dict[int, LatentClasses]
"""Models of one kind, by their number of classes."""

MAX_CONFUSION = 0.3
"""The share of the smaller of two classes that the model may expect to misplace between them."""
DISTINCT = 3.3
"""Standard deviations. Slices of one class that varies in severity seldom lie as far apart."""
TRIAL_STEPS, VARYING_STEPS, VARYING_TOLERANCE = 4, 20, 1e-3


def separations(
    classes: LatentClasses, data: Observations, posteriors: np.ndarray
) -> dict[tuple[int, int], float]:
    """Return how many standard deviations apart each two classes lie on their linear discriminant.

    The halves of one Gaussian score 2.7. Classes that the model itself confuses score 0.
    """
    labels, found = posteriors.argmax(axis=1), {}
    if classes.covariance == "varying variances":
        pooled = np.broadcast_to(classes.weights @ classes.spread, classes.spread.shape)
        classes = replace(classes, spread=pooled)
    if classes.covariance == VARYING:
        pooled = np.tensordot(classes.weights, classes.spread, axes=1)
        classes = replace(classes, covariance=SHARED, spread=pooled)
    if classes.covariance == SHARED:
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


def prefer_distinct(fits: Fits, data: Observations) -> None:
    """Replace each indistinct model by the next one with its closest two joined, if that is distinct.

    Cutting a large class by severity can be likelier than setting a small class apart.
    """
    for k in sorted(fits, reverse=True):
        if k + 1 not in fits or least_separation(fits[k], data) >= MIN_SEPARATION:
            continue
        model = from_posteriors(_closest_joined(fits[k + 1], data), data, fits[k].covariance)
        if least_separation(model, data) >= DISTINCT:
            model = refined(model, data)
            if least_separation(model, data) >= DISTINCT:
                fits[k] = model


def fit_varying_covariances(
    shared: Fits, diagonal: Fits, data: Observations, rng: np.random.Generator
) -> Fits:
    """Fit classes with covariances of their own, at each k that has a shared covariance's fit.

    Such classes cling to a random start. So each k starts from the simpler models, and from the
    next larger fit with its closest two joined, since simpler models slice a stretched class.
    """
    sample = data.take(at_most(SEARCH_ROWS, np.arange(len(data)), rng))
    filled = replace(sample, numbers=drawn_numbers(shared[max(shared)], sample, 1, rng)[0])
    fits: Fits = {}
    for k in sorted(shared, reverse=True):
        starts = [
            simpler[k].probabilities(filled) for simpler in (shared, diagonal) if k in simpler
        ]
        if k + 1 in fits:
            starts.append(_closest_joined(fits[k + 1], filled))
        trials = [
            refined(from_posteriors(own, filled, VARYING), filled, TRIAL_STEPS) for own in starts
        ]
        best = max(trials, key=lambda trial: trial.log_likelihoods(filled).sum())
        fits[k] = refined(best, filled, VARYING_STEPS, VARYING_TOLERANCE)
    return {k: refined(model, data, steps=1) for k, model in fits.items()}


def least_separation(classes: LatentClasses, data: Observations) -> float:
    """Return the separation of the closest two classes."""
    return min(separations(classes, data, classes.probabilities(data)).values())


def _closest_joined(classes: LatentClasses, data: Observations) -> np.ndarray:
    """Posteriors (n, k - 1), with the closest two classes as one."""
    posteriors = classes.probabilities(data).copy()
    apart = separations(classes, data, posteriors)
    kept, joined = min(apart, key=apart.__getitem__)
    posteriors[:, kept] += posteriors[:, joined]
    return np.delete(posteriors, joined, axis=1)
