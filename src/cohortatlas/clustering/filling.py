"""Filling missing values with random ones that look like the recorded ones.

A mean would heap patients up. Independent draws would break the correlations between columns, and
make a second cloud of the patients who lack a whole panel of tests. So values are drawn from a
Gaussian copula, given what is known of each patient.
"""

import numpy as np
from scipy.special import ndtr, ndtri

MAX_FACTORS = 32
MIN_NOISE = 0.005
MIN_PAIRS = 10


def fill_at_random(matrix: np.ndarray, n_training: int, rng: np.random.Generator) -> None:
    """Replace NaNs in place with values of the first `n_training` rows, which alone are learned from."""
    is_known = ~np.isnan(matrix)
    if is_known.all():
        return
    recorded = [np.sort(column[~np.isnan(column)]) for column in matrix[:n_training].T]
    scores = np.array(list(map(normal_scores, matrix.T, recorded))).T
    loadings = _loadings(scores[:n_training], is_known[:n_training])
    incomplete = np.flatnonzero(~is_known.all(axis=0))
    draws = _conditional_draws(scores, is_known, incomplete, loadings, rng)
    for number, drawn in zip(incomplete, draws.T, strict=True):
        column, known, values = matrix[:, number], is_known[:, number], recorded[number]
        ranks = (ndtr(drawn[~known]) * len(values)).astype(int).clip(max=len(values) - 1)
        column[~known] = values[ranks] if len(values) else 0


def normal_scores(column: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Return mid-ranks among the recorded values as standardised normal quantiles; 0 where missing."""
    scores, known = np.zeros(len(column), np.float32), ~np.isnan(column)
    if len(recorded) and recorded[0] < recorded[-1]:
        values, counts = np.unique(recorded, return_counts=True)
        quantiles = ndtri((counts.cumsum() - counts / 2) / len(recorded))
        quantiles -= np.average(quantiles, weights=counts)
        quantiles /= np.sqrt(np.average(np.square(quantiles), weights=counts))
        scores[known] = np.interp(column[known], values, quantiles)
    return scores


def _loadings(scores: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Leading factors of the correlations between columns, each over the patients who have both."""
    squares = np.square(scores).T @ is_known.astype(np.float32)
    correlations = scores.T @ scores / np.maximum(np.sqrt(squares * squares.T), MIN_PAIRS)
    variances, axes = np.linalg.eigh(correlations.astype(float))
    loadings = (axes * np.sqrt(variances.clip(min=0)))[:, -MAX_FACTORS:]
    # Correlations from different patients can claim more than all of a column's variance.
    return loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(min=1)


def _conditional_draws(
    scores: np.ndarray,
    is_known: np.ndarray,
    incomplete: np.ndarray,
    loadings: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw each patient's factors given their known scores, then the incomplete columns' scores."""
    n_factors = loadings.shape[1]
    noise = (1 - np.square(loadings).sum(axis=1)).clip(min=MIN_NOISE)
    weighted = loadings / noise[:, None]
    products = weighted[incomplete, :, None] * loadings[incomplete, None, :]
    lost = np.tensordot(~is_known[:, incomplete], products, axes=1)
    precisions = np.eye(n_factors) + weighted.T @ loadings - lost
    jolts = np.linalg.cholesky(precisions) @ rng.normal(size=(len(scores), n_factors, 1))
    factors = np.linalg.solve(precisions, (scores @ weighted)[:, :, None] + jolts)[:, :, 0]
    residuals = rng.normal(size=(len(scores), len(incomplete))) * np.sqrt(noise[incomplete])
    return factors @ loadings[incomplete].T + residuals
