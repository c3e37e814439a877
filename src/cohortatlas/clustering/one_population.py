"""Whether classes explain held-out patients better than any single population does.

A mixture beats one Gaussian on any population that is skewed, flat, heavy-tailed or bent, so the
classes must win two contests, each between models fitted to the same training patients:

- on a copula's normal scores, where no column's own shape counts, against a Gaussian and a t;
- on the columns themselves, against a curve with a single peak of density.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from cohortatlas.clustering.class_search import from_posteriors, refined
from cohortatlas.clustering.copula import latent_scores, ordered_columns
from cohortatlas.clustering.curve import along_classes, fit_curve
from cohortatlas.clustering.latent_classes import Covariance, Observations, normalise

MAX_SCORES, ROWS_PER_SCORE = 30, 8
STEPS = 10
"""Of EM from the division. Many more could drift to another division."""
DEGREES_OF_FREEDOM = (4, 8, 16, 32)


def contests(
    training: Observations,
    held_out: Observations,
    posteriors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return held-out log-likelihoods by contest, side (classes first), model and patient.

    `posteriors` (n_training, k) is the division.
    """
    scores = copula_contest(training, held_out, posteriors, rng)
    return np.array([scores, curve_contest(training, held_out, posteriors)])


def gains_by_contest(likelihoods: np.ndarray) -> np.ndarray:
    """Return each patient's gain in each contest, between its best model on either side."""
    best = likelihoods.mean(axis=-1).argmax(axis=-1)
    sides = np.take_along_axis(likelihoods, best[..., None, None], axis=-2)[..., 0, :]
    return sides[..., 0, :] - sides[..., 1, :]


def curve_contest(
    training: Observations, held_out: Observations, posteriors: np.ndarray
) -> np.ndarray:
    """Return log-likelihoods (side, model, patient) of the columns themselves."""
    shared: Covariance = "shared covariance"
    shared = shared if training.allows(shared) else "equal variances"
    classes = [
        refined(from_posteriors(posteriors, training, covariance), training, STEPS)
        for covariance in (shared, "varying variances")
    ]
    along = along_classes(training, posteriors)
    curve = fit_curve(training, along, shared)
    # Many numbers among few patients are better off without their covariances.
    simpler = curve if shared == "equal variances" else fit_curve(training, along, "equal variances")
    return np.array([[m.log_likelihoods(held_out) for m in side] for side in (classes, (curve, simpler))])


def copula_contest(
    training: Observations, held_out: Observations, posteriors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return log-likelihoods (side, model, patient) of the normal scores."""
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
    classes = [_mixture(scores, posteriors.T, own=own) for own in (False, True)]
    rivals = [_mixture(scores, np.ones((1, n)), own=False), _student(scores, n)]
    return np.array([classes, rivals])[:, :, n:]


def _explained(columns: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Each column's sum of squares between classes, as a share of its variance."""
    known = ~np.isnan(columns)
    counts = known.sum(axis=0).clip(min=1)
    centred = np.nan_to_num(columns - np.nansum(columns, axis=0) / counts)
    between = (np.square(posteriors.T @ centred) / (posteriors.T @ known + 1)).sum(axis=0)
    return between / (np.square(centred).sum(axis=0) / counts + 1e-9)


def _mixture(scores: np.ndarray, posteriors: np.ndarray, *, own: bool) -> np.ndarray:
    """Everyone's log density under Gaussians fitted to the first rows, from posteriors (k, n)."""
    (k, n), d = posteriors.shape, scores.shape[1]
    for _ in range(STEPS if k > 1 else 1):
        sizes = posteriors.sum(axis=1) + 1e-9
        means = posteriors @ scores[:n] / sizes[:, None]
        centred = scores - means[:, None]
        scatters = (centred[:, :n] * posteriors[:, :, None]).swapaxes(1, 2) @ centred[:, :n]
        pooled = _steadied(scatters.sum(axis=0), n)
        spreads = (scatters + 2 * d * pooled) / (sizes + 2 * d)[:, None, None] if own else pooled
        distances, log_volumes = _distances(centred, spreads)
        log_joint = (np.log(sizes / n) - log_volumes)[:, None] - distances / 2
        likelihoods = normalise(log_joint)
        posteriors = log_joint[:, :n]
    return likelihoods - d / 2 * np.log(2 * np.pi)


def _student(scores: np.ndarray, n: int) -> np.ndarray:
    """Everyone's log density under the multivariate t that best fits the first n rows."""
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
    return max(fits, key=lambda fit: fit[:n].sum())


def _steadied(scatter: np.ndarray, n: int) -> np.ndarray:
    """The covariance, with two patients' worth of independence added."""
    return (scatter + 2 * np.diag(np.diag(scatter) / n + 1e-6)) / (n + 2)


def _distances(centred: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared Mahalanobis distances, and half the log determinant."""
    root = np.linalg.cholesky(spread)
    whitened = centred @ np.linalg.inv(root).swapaxes(-1, -2)
    volume = np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
    return np.einsum("...d,...d->...", whitened, whitened), volume
