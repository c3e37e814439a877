"""Scores of predicted against true classes. A class with no test patient is left out of means."""

import numpy as np

from cohortatlas.cohort.undersample import undersample
from cohortatlas.counting import cross_count, shares
from cohortatlas.results.intervals import wilson


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.nanmean(shares(np.bincount(truth, truth == predicted), np.bincount(truth))))


def balanced_interval(confusion: np.ndarray) -> tuple[float, float]:
    """Joins the classes' Wilson intervals (MOVER), so it has width even where none is wrong."""
    tested = confusion.any(axis=1)
    right, sizes = confusion.diagonal()[tested], confusion.sum(axis=1)[tested]
    recall = right / sizes
    below, above = (np.linalg.norm(end - recall) / len(sizes) for end in wilson(right, sizes))
    return float(recall.mean() - below), float(recall.mean() + above)


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    """For each class, from matrices of shape (..., true, predicted)."""
    sizes = confusion.sum(axis=-1)
    both = np.where(sizes > 0, sizes + confusion.sum(axis=-2), 0)
    return shares(2 * confusion.diagonal(axis1=-2, axis2=-1), both)


def balanced_draws(
    truth: np.ndarray, predicted: np.ndarray, n_classes: int, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Confusion matrices of samples with as many of each class as the smallest has."""
    samples = (undersample(truth, rng) for _ in range(draws))
    return np.stack([cross_count(truth[s], predicted[s], n_classes, n_classes) for s in samples])
