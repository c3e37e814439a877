"""Filling missing values with random ones that look like the recorded ones.

A mean would heap patients up. Independent draws would break the correlations between columns, and
make a second cloud of the patients who lack a whole panel of tests. So values are drawn from a
Gaussian copula, given what is known of each patient.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

MAX_FACTORS = 32
MIN_NOISE = 0.005
MIN_PAIRS = 10
BLOCK_ROWS = 256
"""So many patients' precision matrices fit in the processor's cache."""


def fill_at_random(matrix: np.ndarray, n_training: int, rng: np.random.Generator) -> None:
    """Replace NaNs in place with values of the first `n_training` rows, which alone are learned from."""
    is_known = ~np.isnan(matrix)
    if is_known.all():
        return
    recorded = [np.sort(column[~np.isnan(column)]) for column in matrix[:n_training].T]
    scores = np.empty(matrix.shape, np.float32, "F")
    for number, values in enumerate(recorded):
        scores[:, number] = normal_scores(matrix[:, number], values)
    loadings = _loadings(scores[:n_training], is_known[:n_training])
    incomplete = np.flatnonzero(~is_known.all(axis=0))
    draws = _conditional_draws(scores, is_known, incomplete, loadings, rng)
    for number, drawn in zip(incomplete.tolist(), draws.T, strict=True):
        column, known, values = matrix[:, number], is_known[:, number], recorded[number]
        ranks = (ndtr(drawn[~known]) * len(values)).astype(int).clip(max=len(values) - 1)
        column[~known] = values[ranks] if len(values) else 0


def normal_scores(column: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Return mid-ranks among the recorded values as standardised normal quantiles; 0 where missing.

    `recorded` is sorted.
    """
    scores, n = np.zeros(len(column), np.float32), len(recorded)
    if not n or recorded[0] == recorded[-1]:
        return scores
    edges = np.flatnonzero(np.r_[True, recorded[1:] != recorded[:-1], True])
    values, counts, half_ranks = recorded[edges[:-1]], np.diff(edges), edges[:-1] + edges[1:]
    is_fine = len(values) > n / 2
    quantiles = _half_rank_quantiles(n)[half_ranks] if is_fine else ndtri(half_ranks / (2 * n))
    quantiles -= np.average(quantiles, weights=counts)
    quantiles /= np.sqrt(np.average(np.square(quantiles), weights=counts))
    rows = np.flatnonzero(~np.isnan(column))
    if is_fine:
        rows = rows[column[rows].argsort()]  # interp is several times quicker on rising values
    scores[rows] = np.interp(column[rows], values, quantiles)
    return scores


@lru_cache(maxsize=2)
def _half_rank_quantiles(n: int) -> np.ndarray:
    """Normal quantiles of 0, 1/2, 1, ... n out of n, which all complete columns share."""
    return ndtri(np.arange(2 * n + 1) / (2 * n))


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
    if_complete, is_missing = np.eye(n_factors) + weighted.T @ loadings, ~is_known[:, incomplete]
    factors = rng.normal(size=(len(scores), n_factors))
    for first in range(0, len(scores), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        roots = np.linalg.cholesky(if_complete - np.tensordot(is_missing[rows], products, axes=1))
        factors[rows] = _drawn(roots, scores[rows] @ weighted, factors[rows])
    residuals = rng.normal(size=(len(scores), len(incomplete))) * np.sqrt(noise[incomplete])
    return factors @ loadings[incomplete].T + residuals


def _drawn(roots: np.ndarray, pulls: np.ndarray, jolts: np.ndarray) -> np.ndarray:
    """Return a draw from each Gaussian, given its precision's Cholesky root (n, d, d).

    `pulls` (n, d) are the precisions times the means, and `jolts` are standard normal. NumPy has
    no triangular solver for a stack, and its general one would factorise each matrix again.
    """
    drawn, diagonal = pulls.copy(), np.diagonal(roots, axis1=1, axis2=2)
    for j in range(pulls.shape[1]):
        drawn[:, j] -= np.vecdot(roots[:, j, :j], drawn[:, :j])
        drawn[:, j] /= diagonal[:, j]
    drawn += jolts
    for j in reversed(range(pulls.shape[1])):
        drawn[:, j] /= diagonal[:, j]
        drawn[:, :j] -= roots[:, j, :j] * drawn[:, j, None]
    return drawn
