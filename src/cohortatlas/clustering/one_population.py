"""Whether classes explain held-out patients better than any single population does.

A mixture beats one Gaussian on any population that is skewed, flat, heavy-tailed or bent, so the
classes must win two contests, each between models fitted to the same training patients:

- on a copula's normal scores, where no column's own shape counts, against a Gaussian, a t and a fan;
- on the columns themselves, against a curve with a single peak of density.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import gammaln, logsumexp

from cohortatlas.clustering.class_search import drawn_numbers, from_posteriors, refined
from cohortatlas.clustering.copula import latent_scores, ordered_columns
from cohortatlas.clustering.curve import fit_curve, with_crowds
from cohortatlas.clustering.fan import fan_log_densities
from cohortatlas.clustering.latent_classes import (
    PRIOR_ROWS,
    SHARED,
    LatentClasses,
    Observations,
    normalise,
)
from cohortatlas.clustering.sources import gain_over_gaussian

MAX_SCORES, ROWS_PER_SCORE = 30, 8
STEPS = 10
"""Of EM from the division. Many more could drift to another division."""
SMOOTH_VARIANCE = 0.01
STACKING_STEPS = 20
DRAWS = 8
BLUR = 0.15
"""Of normal scores. Ranks bend a near-exact sum of columns, which classes would seize on."""
MAX_GAIN = 3
"""Nats. A few outliers would otherwise decide a contest, for either side."""
DEGREES_OF_FREEDOM = (4, 12)


class Contest(NamedTuple):
    """Held-out log-likelihoods (model, patient) under each side's models."""

    classes: np.ndarray
    rivals: np.ndarray


def gains_of_classes(rounds: list[Contest]) -> np.ndarray:
    """Return each patient's gain of the classes over the single population, in all rounds."""
    if not rounds:
        return np.empty(0)
    classes, rivals = (_stacked(np.hstack(side)) for side in zip(*rounds, strict=True))
    return (classes - rivals).clip(-MAX_GAIN, MAX_GAIN)


def _stacked(likelihoods: np.ndarray) -> np.ndarray:
    """Log-likelihoods under the best weighted average of a side's models, which beats each."""
    log_weights = np.zeros((len(likelihoods), 1))
    for _ in range(STACKING_STEPS):
        posteriors = likelihoods + log_weights
        stacked = normalise(posteriors)
        shares = posteriors.sum(axis=-1, keepdims=True) + 1e-9
        log_weights = np.log(shares / shares.sum())
    return stacked


def curve_contest(
    training: Observations, held_out: Observations, posteriors: np.ndarray, rng: np.random.Generator
) -> Contest:
    """Score the columns themselves, starting from a division (n_training, k)."""
    shared = SHARED if training.allows(SHARED) else "equal variances"
    classes = [
        refined(from_posteriors(posteriors, training, covariance), training, STEPS)
        for covariance in (shared, "varying variances")
    ]
    curve = fit_curve(training, posteriors, shared, rng)
    # The curve also captures what varies within a class, so the classes are lent that too.
    classes.append(with_crowds(curve, training))
    single = refined(
        from_posteriors(np.ones((len(training), 1)), training, shared), training, STEPS
    )
    seed = int(rng.integers(2**31))
    for_classes = [
        _with_own_covariances(classes[0], training, held_out),
        _with_sources(classes[0], training, held_out, seed),
        *(model.log_likelihoods(held_out) for model in classes),
    ]
    for_rivals = [
        *(model.log_likelihoods(held_out) for model in (curve, single)),
        _with_sources(single, training, held_out, seed),
    ]
    return Contest(np.array(for_classes), np.array(for_rivals))


def _with_sources(
    classes: LatentClasses, training: Observations, held_out: Observations, seed: int
) -> np.ndarray:
    """Held-out log-likelihoods with independent sources in the directions where means are equal.

    For one class, that is every direction. Several classes get the rest, or skew that has nothing
    to do with them would count against them.
    """
    likelihoods = classes.log_likelihoods(held_out)
    # A source would win on a heap of equal values, which no class is allowed to do.
    is_smooth = training.least_variances <= SMOOTH_VARIANCE
    if classes.covariance != SHARED or not is_smooth.any():
        return likelihoods
    axes = null_space((classes.means - classes.means[0])[:, is_smooth])
    rng = np.random.default_rng(seed)
    own = drawn_numbers(classes, training, 1, rng)[0][:, is_smooth] @ axes
    new = drawn_numbers(classes, held_out, DRAWS, rng)[..., is_smooth] @ axes
    return likelihoods + logsumexp(gain_over_gaussian(own, new, seed), axis=0) - np.log(len(new))


def _with_own_covariances(
    classes: LatentClasses, training: Observations, held_out: Observations
) -> np.ndarray:
    """Held-out log-likelihoods when each class's covariance moves from the shared one to its own."""
    if classes.covariance == SHARED:
        classes = refined(classes.with_varying_covariances(), training, steps=1)
    return classes.log_likelihoods(held_out)


def copula_contest(
    training: Observations, held_out: Observations, posteriors: np.ndarray, rng: np.random.Generator
) -> Contest:
    """Score the columns' normal scores, starting from a division (n_training, k)."""
    n = len(training)
    everyone = replace(
        training,
        numbers=np.r_[training.numbers, held_out.numbers],
        indicators=np.r_[training.indicators, held_out.indicators],
    )
    columns = ordered_columns(everyone, n)
    telling = np.argsort(-_explained(columns[:n], posteriors), kind="stable")
    width = int(np.clip(n // ROWS_PER_SCORE, 2, MAX_SCORES))
    scores = latent_scores(columns[:, telling[:width]], n, rng)
    scores += rng.normal(0, BLUR, scores.shape)
    classes = [_mixture(scores, posteriors.T, own=own) for own in (0, 0.25, 0.5, 0.75, 1)]
    rivals = [_mixture(scores, np.ones((1, n)), own=0), *_students(scores, n)]
    rivals.append(fan_log_densities(scores, n, posteriors))
    return Contest(np.array(classes)[:, n:], np.array(rivals)[:, n:])


def _explained(columns: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Each column's sum of squares between classes, as a share of its variance."""
    known = ~np.isnan(columns)
    counts = known.sum(axis=0).clip(min=1)
    centred = np.nan_to_num(columns - np.nansum(columns, axis=0) / counts)
    between = (np.square(posteriors.T @ centred) / (posteriors.T @ known + 1)).sum(axis=0)
    return between / (np.square(centred).sum(axis=0) / counts + 1e-9)


def _mixture(scores: np.ndarray, posteriors: np.ndarray, *, own: float) -> np.ndarray:
    """Everyone's log density under Gaussians fitted to the first rows, from posteriors (k, n).

    `own` is the weight of each class's own covariance, against the pooled one.
    """
    (k, n), d = posteriors.shape, scores.shape[1]
    for _ in range(STEPS if k > 1 else 1):
        sizes = posteriors.sum(axis=1) + 1e-9
        means = posteriors @ scores[:n] / sizes[:, None]
        centred = scores - means[:, None]
        scatters = (centred[:, :n] * posteriors[:, :, None]).swapaxes(1, 2) @ centred[:, :n]
        pooled = _steadied(scatters.sum(axis=0), n)
        spreads = (scatters + PRIOR_ROWS * d * pooled) / (sizes + PRIOR_ROWS * d)[:, None, None]
        spreads = own * spreads + (1 - own) * pooled if own else pooled
        distances, log_volumes = _distances(centred, spreads)
        log_joint = (np.log(sizes / n) - log_volumes)[:, None] - distances / 2
        likelihoods = normalise(log_joint)
        posteriors = log_joint[:, :n]
    return likelihoods - d / 2 * np.log(2 * np.pi)


def _students(scores: np.ndarray, n: int) -> list[np.ndarray]:
    """Everyone's log density under each multivariate t, fitted to the first n rows."""
    d, fits = scores.shape[1], []
    for freedom in DEGREES_OF_FREEDOM:
        weights = np.ones(n)
        for _ in range(5):
            centred = scores - weights @ scores[:n] / weights.sum()
            scatter = (centred[:n].T * weights) @ centred[:n] / weights.mean()
            distances, log_volume = _distances(centred, _steadied(scatter, n))
            weights = (freedom + d) / (freedom + distances[:n])
        peak = gammaln((freedom + d) / 2) - gammaln(freedom / 2) - d / 2 * np.log(freedom * np.pi)
        fits.append(peak - log_volume - (freedom + d) / 2 * np.log1p(distances / freedom))
    return fits


def _steadied(scatter: np.ndarray, n: int) -> np.ndarray:
    """The covariance, with two patients' worth of independence added."""
    return (scatter + 2 * np.diag(np.diag(scatter) / n + 1e-6)) / (n + 2)


def _distances(centred: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared Mahalanobis distances, and half the log determinant."""
    root = np.linalg.cholesky(spread)
    whitened = centred @ np.linalg.inv(root).swapaxes(-1, -2)
    volume = np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
    return np.einsum("...d,...d->...", whitened, whitened), volume
