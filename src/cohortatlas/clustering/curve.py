"""One population strung along a smooth curve, with a single peak of density along it.

It is a mixture of many close components, whose means and category chances follow a polynomial. So
it can be stretched, skewed, flat or bent, but it cannot thin out between two crowds.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from cohortatlas.clustering.class_search import ClassSearch, from_posteriors
from cohortatlas.clustering.latent_classes import (
    Covariance,
    LatentClasses,
    Observations,
    Sums,
    shared_covariance,
    variances,
)

NODES, DEGREE, PIECES = 20, 5, 6
TRIAL_STEPS, STEPS = 5, 15
MAX_PEAKS = 4
LEAST_CHANCE = 0.1
"""Of a level anywhere on the curve, as a share of its chance overall."""
BASIS = np.polynomial.legendre.legvander(np.linspace(-1, 1, NODES), DEGREE)


def fit_curve(
    data: Observations, posteriors: np.ndarray, covariance: Covariance, rng: np.random.Generator
) -> LatentClasses:
    """Fit the curve by EM, from the best of three starts.

    They run through these classes, through smaller pieces, and along a column that others bend on.
    """
    pieces = ClassSearch(data, "equal variances", rng).fit(PIECES, starts=4).probabilities(data)
    starts = [
        _along_classes(data, posteriors),
        _along_classes(data, pieces),
        *_bending_column(data),
    ]
    models = [_run(_start(data, along, covariance), data, TRIAL_STEPS) for along in starts]
    return _run(max(models, key=lambda model: model.log_likelihoods(data).sum()), data, STEPS)


def with_crowds(curve: LatentClasses, data: Observations) -> LatentClasses:
    """Return the curve refitted with as many peaks of density as the patients call for."""
    for _ in range(STEPS):
        curve = _smoothed(curve.expect(data)[2], data, curve.covariance, one_peak=False)
    return curve


def _start(data: Observations, along: np.ndarray, covariance: Covariance) -> LatentClasses:
    ranks = along.argsort().argsort() / len(along)
    # Ranks alone would leave no nodes for the tails, and values alone few for the crowd.
    places = (ranks + (along - along.min()) / (np.ptp(along) or 1)) / 2
    posteriors = np.eye(NODES)[(places * (NODES - 1)).round().astype(int)]
    return _smoothed(data.sums(posteriors.T), data, covariance)


def _run(model: LatentClasses, data: Observations, steps: int) -> LatentClasses:
    for _ in range(steps):
        model = _smoothed(model.expect(data)[2], data, model.covariance)
    return model


def _bending_column(data: Observations) -> list[np.ndarray]:
    """The number whose square says most about the others, if there are two numbers."""
    values = data.values - data.values.mean(axis=0)
    if values.shape[1] < 2:
        return []
    squares = np.square(values) - np.square(values).mean(axis=0)
    squares -= values * (squares * values).sum(axis=0) / (np.square(values).sum(axis=0) + 1e-9)
    told = np.square(values.T @ squares).sum(axis=0) / (np.square(squares).sum(axis=0) + 1e-9)
    return [values[:, told.argmax()]]


def _along_classes(data: Observations, posteriors: np.ndarray) -> np.ndarray:
    """Each patient's position along the shortest greedy path through the classes' centres."""
    classes = from_posteriors(posteriors, data, "equal variances")
    centres, points = np.c_[classes.means, classes.chances], np.c_[data.values, data.indicators]
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    paths = [[first] for first in range(len(centres))]
    for path in paths:
        while rest := [c for c in range(len(centres)) if c not in path]:
            path.append(rest[apart[path[-1], rest].argmin()])
    best = min(paths, key=lambda path: apart[path[:-1], path[1:]].sum())
    place = np.argsort(best)[posteriors.argmax(axis=1)]
    stops = centres[best]
    headings = np.gradient(stops, axis=0)
    headings /= np.linalg.norm(headings, axis=1, keepdims=True).clip(min=1e-9)
    distances = np.r_[0, apart[best[:-1], best[1:]].cumsum()]
    return distances[place] + np.einsum("nd,nd->n", points - stops[place], headings[place])


def _smoothed(
    sums: Sums, data: Observations, covariance: Covariance, *, one_peak: bool = True
) -> LatentClasses:
    """An M step under the curve's constraints."""
    sizes, known, firsts, squares, counts = sums.parts()
    if covariance == "shared covariance":
        means = _polynomial(firsts, np.broadcast_to(sizes, firsts.shape))
        cross = means.T @ firsts
        spread = shared_covariance(
            sums.products - cross - cross.T + means.T @ (sizes * means), data
        )
        whitened = means @ np.linalg.cholesky(np.linalg.inv(spread))
    else:
        means = _polynomial(firsts, known)
        scatter = squares - 2 * means * firsts + known * np.square(means)
        spread = variances(scatter, known, data, "equal variances")
        whitened = means / np.sqrt(spread)
    totals = (counts + 1e-9) / data.as_probabilities(counts + 1e-9)
    chances = _polynomial(counts - totals * data.level_shares, totals) + data.level_shares
    chances = data.as_probabilities(chances.clip(min=LEAST_CHANCE * data.level_shares))
    # Lengths are in standard deviations; twice the root of a chance has that unit too.
    lengths = np.linalg.norm(np.gradient(np.c_[whitened, 2 * np.sqrt(chances)], axis=0), axis=1)
    lengths, weights = lengths.clip(min=1e-6), sizes[:, 0] + 0.1
    if one_peak:
        weights = lengths * single_peaked(weights / lengths, lengths)
    return LatentClasses(covariance, weights / weights.sum(), means, spread, chances)


def _polynomial(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Least squares through each column's node means, given their sums and counts (NODES, d)."""
    gram = np.einsum("gd,ga,gb->dab", counts, BASIS, BASIS) + np.eye(DEGREE + 1)
    return BASIS @ np.linalg.solve(gram, (sums.T @ BASIS)[:, :, None])[:, :, 0].T


def single_peaked(densities: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the likeliest densities that rise and then fall."""
    padded = np.r_[0, densities, 0]
    peaks = np.flatnonzero((densities > padded[:-2]) & (densities >= padded[2:]))
    peaks = peaks[np.argsort(-densities[peaks])[:MAX_PEAKS]]
    fits = [
        np.r_[
            isotonic_regression(densities[: peak + 1], weights=lengths[: peak + 1]).x[:-1],
            isotonic_regression(densities[peak:], weights=lengths[peak:], increasing=False).x,
        ]
        for peak in peaks
    ]
    return max(fits, key=lambda fit: (densities * lengths) @ np.log(fit / (fit @ lengths)))
