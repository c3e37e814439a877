"""One population strung along a smooth curve, with a single peak of density along it.

It is a mixture of many close components, whose means and category chances follow a polynomial. So
it can be stretched, skewed, flat or bent, but it cannot thin out between two crowds.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from cohortatlas.clustering.class_search import from_posteriors
from cohortatlas.clustering.latent_classes import (
    Covariance,
    LatentClasses,
    Observations,
    Sums,
    shared_covariance,
    variances,
)

NODES, DEGREE, STEPS = 20, 5, 20
LEAST_CHANCE = 0.1
"""Of a level anywhere on the curve, as a share of its chance overall."""
BASIS = np.polynomial.legendre.legvander(np.linspace(-1, 1, NODES), DEGREE)


def fit_curve(data: Observations, along: np.ndarray, covariance: Covariance) -> LatentClasses:
    """Fit the curve by EM, starting from each patient's rough position `along` it."""
    ranks = along.argsort().argsort() / len(along)
    span = np.ptp(along) or 1
    # Ranks alone would leave no nodes for the tails, and values alone few for the crowd.
    nodes = ((ranks + (along - along.min()) / span) / 2 * (NODES - 1)).round().astype(int)
    posteriors = np.eye(NODES)[nodes]
    model = _smoothed(Sums(posteriors.T @ data.terms.T, data.products), data, covariance)
    for _ in range(STEPS):
        model = _smoothed(model.expect(data)[2], data, covariance)
    return model


def along_classes(data: Observations, posteriors: np.ndarray) -> np.ndarray:
    """Return each patient's position along the shortest greedy path through the classes' centres."""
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


def _smoothed(sums: Sums, data: Observations, covariance: Covariance) -> LatentClasses:
    """An M step under the curve's constraints."""
    sizes, known, firsts, squares, counts = sums.parts()
    if covariance == "shared covariance":
        means = _polynomial(firsts, np.broadcast_to(sizes, firsts.shape))
        cross = means.T @ firsts
        spread = shared_covariance(sums.products - cross - cross.T + means.T @ (sizes * means), data)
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
    lengths = lengths.clip(min=1e-6)
    weights = lengths * _single_peaked((sizes[:, 0] + 0.1) / lengths, lengths)
    return LatentClasses(covariance, weights / weights.sum(), means, spread, chances)


def _polynomial(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Least squares through each column's node means, given their sums and counts (NODES, d)."""
    gram = np.einsum("gd,ga,gb->dab", counts, BASIS, BASIS) + np.eye(DEGREE + 1)
    return BASIS @ np.linalg.solve(gram, (sums.T @ BASIS)[:, :, None])[:, :, 0].T


def _single_peaked(densities: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The likeliest densities that rise and then fall."""
    padded = np.r_[0, densities, 0]
    peaks = np.flatnonzero((densities >= padded[:-2]) & (densities >= padded[2:]))
    fits = [
        np.r_[
            isotonic_regression(densities[: peak + 1], weights=lengths[: peak + 1]).x[:-1],
            isotonic_regression(densities[peak:], weights=lengths[peak:], increasing=False).x,
        ]
        for peak in peaks
    ]
    return max(fits, key=lambda fit: (densities * lengths) @ np.log(fit / (fit @ lengths)))
