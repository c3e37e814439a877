"""Patients as the latent normal scores of a Gaussian copula.

If one population underlies the columns, each a rising function of a normal score, these scores are
exactly Gaussian: whatever the skew, ties, flags and missing values. A tied or missing value fixes
only an interval, within which its score is drawn given the patient's others (Hoff's rank likelihood).
"""

import numpy as np
from scipy.special import ndtr, ndtri

from cohortatlas.clustering.latent_classes import Observations

SWEEPS = 30
WIDE = 0.02
"""A narrower interval, as a share of patients, leaves too little for other columns to decide."""
EDGE = 1e-9


def ordered_columns(data: Observations, n_training: int) -> np.ndarray:
    """Return the numbers, then each category as a rank along the training rows' main axis."""
    columns = [data.numbers]
    if len(data.variables):
        points = np.c_[data.values, 2.0 * data.indicators][:n_training]
        points -= points.mean(axis=0)
        along = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, -1]
        seen = data.indicators[:n_training]
        places = along @ seen / seen.sum(axis=0).clip(min=1)
        for variable in np.unique(data.variables):
            levels = data.indicators[:, data.variables == variable]
            ranks = places[data.variables == variable].argsort().argsort()
            columns.append(np.where(levels.any(axis=1), levels @ ranks, np.nan)[:, None])
    return np.hstack(columns)


def latent_scores(columns: np.ndarray, n_training: int, rng: np.random.Generator) -> np.ndarray:
    """Draw everyone's scores by Gibbs sampling. Only the first `n_training` rows are learned from."""
    bounds = np.array([_rank_interval(column, n_training) for column in columns.T])
    scores = ndtri(rng.uniform(bounds[:, 0], bounds[:, 1]).clip(EDGE, 1 - EDGE))
    free = [np.flatnonzero(high - low > WIDE) for low, high in bounds]
    limits = [ndtri(own[:, rows]) for own, rows in zip(bounds, free, strict=True)]
    for _ in range(SWEEPS * any(map(len, free))):
        training = scores[:, :n_training]
        covariance = (training @ training.T + np.eye(len(scores))) / (n_training + 1)
        spread = np.sqrt(np.diag(covariance))
        precision = np.linalg.inv(covariance / np.outer(spread, spread))
        for column, rows in enumerate(free):
            if len(rows):
                variance = 1 / precision[column, column]
                mean = (scores[column] - variance * (precision[column] @ scores))[rows]
                low, high = ndtr((limits[column] - mean) / np.sqrt(variance))
                drawn = ndtri((low + (high - low) * rng.random(len(rows))).clip(EDGE, 1 - EDGE))
                scores[column, rows] = (mean + np.sqrt(variance) * drawn).clip(*limits[column])
    return scores.T


def _rank_interval(column: np.ndarray, n_training: int) -> np.ndarray:
    """The shares of training values below each value and up to it; 0 and 1 if it is missing."""
    training = column[:n_training]
    recorded = np.sort(training[~np.isnan(training)])
    is_new = np.arange(len(column)) >= n_training
    ranks = [np.searchsorted(recorded, column), np.searchsorted(recorded, column, "right") + is_new]
    return np.where(np.isnan(column), [[0], [1]], ranks / (len(recorded) + is_new).clip(min=1))
