"""How far apart clusters lie, in standard deviations along the line that best tells them apart."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

MIN_SEPARATION = 3
"""Standard deviations between two classes. The halves of one Gaussian lie 2.7 apart."""
BEYOND_SLICES = 4
"""Standard deviations. Even the halves of one flat population lie only 3.5 apart."""
MIN_ROWS = 6
RIDGE = 0.01


def separation(first: np.ndarray, second: np.ndarray) -> float:
    """Return how far the first scores' mean is above the second's, in their standard deviations."""
    return float((first.mean() - second.mean()) / max((first.std() + second.std()) / 2, 1e-3))


def cross_validated_separations(points: np.ndarray, labels: np.ndarray, k: int) -> Iterator[float]:
    """Yield the separation of each two of k clusters, those with the nearest centres first.

    A linear discriminant learns from half of the patients and is measured on the others, both ways
    round, less one standard error. If any cluster is too small for that, the only value is 0.
    """
    clusters = [points[labels == cluster] for cluster in range(k)]
    if min(map(len, clusters)) < MIN_ROWS:
        yield 0
        return
    halves = [[own[start::2] for own in clusters] for start in (0, 1)]
    ways = [(_Discriminants(learned), judged) for learned, judged in (halves, halves[::-1])]
    centres = ways[0][0].means
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    for a, b in sorted(combinations(range(k), 2), key=distances.__getitem__):
        apart = sum(lines.separation(a, b, judged) for lines, judged in ways) / 2
        n, m = len(clusters[a]), len(clusters[b])
        yield apart - np.sqrt(1 / n + 1 / m + apart**2 / (2 * (n + m)))  # as for Cohen's d


class _Discriminants:
    """Fisher's discriminant for any two clusters. All clusters' covariance steadies a pair's own."""

    def __init__(self, clusters: list[np.ndarray]) -> None:
        self.sizes = np.array([len(own) for own in clusters])
        self.means = np.array([own.mean(axis=0) for own in clusters])
        centred = [own - mean for own, mean in zip(clusters, self.means, strict=True)]
        self.scatters = np.array([own.T @ own for own in centred], float)
        self.pooled = self.scatters.sum(axis=0) / self.sizes.sum()

    def separation(self, a: int, b: int, clusters: list[np.ndarray]) -> float:
        d = len(self.pooled)
        scatter = self.scatters[a] + self.scatters[b] + d * self.pooled
        within = scatter / (self.sizes[a] + self.sizes[b] + d)
        ridge = RIDGE * np.trace(self.pooled) / d + 1e-12
        axis = np.linalg.solve(within + ridge * np.eye(d), self.means[a] - self.means[b])
        first, second = clusters[a] @ axis, clusters[b] @ axis
        # A tail that is cut from a cluster is narrow, so the larger side's spread counts for more.
        pooled = np.r_[first - first.mean(), second - second.mean()].std()
        apart = float(first.mean() - second.mean()) / max(pooled, 1e-3)
        return min(separation(first, second), apart)
