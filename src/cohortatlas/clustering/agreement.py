"""How well two labellings of the same patients agree. Labels count from 0."""

from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from cohortatlas.stats.counting import cross_count


def contingency(a: np.ndarray, b: np.ndarray, k: int | None = None) -> np.ndarray:
    """Patients by their label in a (rows) and in b (columns); square, with k labels at least."""
    k = max(k or 0, int(a.max()) + 1, int(b.max()) + 1)
    return cross_count(a, b, k, k)


def adjusted_rand(a: np.ndarray, b: np.ndarray) -> float:
    """Return the adjusted Rand index, without the checks that dominate scikit-learn's time."""
    table = contingency(a, b).astype(float)
    both, in_a, in_b, pairs = (
        np.sum(n * (n - 1)) for n in (table, table.sum(1), table.sum(0), table.sum())
    )
    expected = in_a * in_b / max(pairs, 1)
    best = (in_a + in_b) / 2
    return 1.0 if best == expected else float((both - expected) / (best - expected))


def ari_to_truth(classes: np.ndarray, labels: np.ndarray) -> float:
    """Return the adjusted Rand index among patients whose class is known; the others' is -1."""
    known = classes >= 0
    return adjusted_rand(classes[known], labels[known]) if known.any() else np.nan


def mean_agreement(labellings: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Return each labelling's mean adjusted Rand index with the others.

    Both arrays are (n_labellings, n_patients). Two labellings are compared on the patients for whom
    both count, if there are any.
    """
    total, compared = np.zeros((2, len(labellings)))
    for i, j in combinations(range(len(labellings)), 2):
        rows = slice(None) if counts is None else counts[i] & counts[j]
        if len(labels := labellings[i, rows]):
            total[[i, j]] += adjusted_rand(labels, labellings[j, rows])
            compared[[i, j]] += 1
    return total / compared.clip(min=1)


def match_clusters(
    reference: np.ndarray, other: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each of the reference's k clusters with one of the other's, and give their Jaccard index."""
    shared = contingency(reference, other, k)
    union = shared.sum(1, keepdims=True) + shared.sum(0, keepdims=True) - shared
    jaccard = shared / np.maximum(union, 1)
    clusters, partners = linear_sum_assignment(jaccard, maximize=True)
    return partners[:k], jaccard[clusters, partners][:k]


def matching_numbers(reference: np.ndarray, other: np.ndarray, k: int) -> np.ndarray:
    """Return, for each of the other's k clusters, its partner among the reference's."""
    return np.argsort(match_clusters(reference, other, k)[0])


def jaccard_stability(reference: np.ndarray, others: np.ndarray, k: int) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its partner in each refit at the same k.

    A cluster that none of these patients is in gets NaN.
    """
    jaccard = np.mean([match_clusters(reference, other, k)[1] for other in others], axis=0)
    return np.where(np.bincount(reference, minlength=k) > 0, jaccard, np.nan)
