"""Scores of predicted against true classes. A class with no test patient is left out of means."""

import numpy as np

from cohortatlas.cohort.undersample import undersample
from cohortatlas.stats.counting import cross_count, shares
from cohortatlas.stats.intervals import design_effect, proportion, wilson


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean of the classes' recalls."""
    right, sizes = np.bincount(truth, truth == predicted), np.bincount(truth)
    return float((right[sizes > 0] / sizes[sizes > 0]).mean())


def design_effects(
    truth: np.ndarray, predicted: np.ndarray, people: np.ndarray, n_classes: int
) -> np.ndarray:
    """Return the design effect of each cell of the confusion matrix, as a share of its row."""
    classes = [(predicted[truth == c], people[truth == c]) for c in range(n_classes)]
    return np.array(
        [[design_effect(said == c, own) for c in range(n_classes)] for said, own in classes]
    )


def balanced_interval(confusion: np.ndarray, effects: np.ndarray) -> tuple[float, float]:
    """Combine the classes' Wilson intervals (MOVER), which have width even where none is wrong."""
    tested = confusion.any(axis=1)
    right, sizes = confusion.diagonal()[tested], confusion.sum(axis=1)[tested]
    recall = right / sizes
    ends = wilson(right, sizes, effects.diagonal()[tested])
    below, above = (np.linalg.norm(end - recall) / len(sizes) for end in ends)
    return float(recall.mean() - below), float(recall.mean() + above)


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    """Return each class's F1, from matrices of shape (..., true, predicted)."""
    sizes = confusion.sum(axis=-1)
    both = np.where(sizes > 0, sizes + confusion.sum(axis=-2), 0)
    return shares(2 * confusion.diagonal(axis1=-2, axis2=-1), both)


def balanced_draws(
    truth: np.ndarray, predicted: np.ndarray, n_classes: int, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Return confusion matrices of samples with as many of each class as the smallest has."""
    samples = (undersample(truth, rng) for _ in range(draws))
    return np.stack([cross_count(truth[s], predicted[s], n_classes, n_classes) for s in samples])


def tree_scores(
    truth: np.ndarray, predicted: np.ndarray, people: np.ndarray, draws: np.ndarray
) -> dict[str, float]:
    """Score a tree on all test patients, and on the confusion matrices of the balanced draws."""
    n_classes = draws.shape[1]
    confusion = cross_count(truth, predicted, n_classes, n_classes)
    n, correct = confusion.sum(), confusion.trace()
    low, high = balanced_interval(confusion, design_effects(truth, predicted, people, n_classes))
    natural, natural_low, natural_high = proportion(truth == predicted, people)
    accuracies = draws.trace(axis1=1, axis2=2) / draws.sum(axis=(1, 2))
    f1 = np.nanmean(f1_scores(draws), axis=1)
    return {
        "n": n,
        "correct": correct,
        "balanced_accuracy": np.nanmean(shares(confusion.diagonal(), confusion.sum(axis=1))),
        "balanced_accuracy_low": low,
        "balanced_accuracy_high": high,
        "draws_accuracy": accuracies.mean(),
        "draws_accuracy_sd": accuracies.std(ddof=1),
        "draws_f1": f1.mean(),
        "draws_f1_sd": f1.std(ddof=1),
        "natural_accuracy": natural,
        "natural_accuracy_low": natural_low,
        "natural_accuracy_high": natural_high,
        "natural_f1": np.nanmean(f1_scores(confusion)),
    }
