"""How well a map keeps distances and neighbours, and how tightly it gathers a phenotype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

MIN_CASES = 11
"""With fewer cases or non-cases, an area or a risk is mostly noise."""
NEIGHBOURS = 10
CONCAVITY = 0.1
FIDELITY = ["pearson", "spearman", "procrustes", "trustworthiness", "neighbour_recall"]
RATIOS = ["gmm_ratio", "convex_hull_ratio", "concave_hull_ratio"]


@dataclass(frozen=True)
class Reference:
    """Distances and neighbours among held-out patients' features, which a map should keep."""

    standardised: np.ndarray
    """The points, centred and of unit norm."""
    pairs: np.ndarray
    """(2, n_pairs)"""
    distances: np.ndarray
    distance_ranks: np.ndarray
    neighbour_ranks: np.ndarray
    """(n, n): 1 for a patient's nearest neighbour. Ties share the lowest rank."""

    @classmethod
    def of(cls, points: np.ndarray, max_pairs: int, rng: np.random.Generator) -> Self:
        """Measure the points, over a random sample of at most `max_pairs` pairs."""
        pairs = np.array(np.triu_indices(len(points), 1))
        if pairs.shape[1] > max_pairs:
            pairs = pairs[:, np.sort(rng.choice(pairs.shape[1], max_pairs, replace=False))]
        matrix = cdist(points, points)
        distances = matrix[*pairs]
        np.fill_diagonal(matrix, -1)
        ranks = np.array([_lowest_ranks(row) for row in matrix])
        return cls(_standardised(points), pairs, distances, _ranks(distances), ranks)

    def map_distances(self, positions: np.ndarray) -> np.ndarray:
        """Return the distance on a map between the patients of each pair."""
        x, y = (axis.take(self.pairs[0]) - axis.take(self.pairs[1]) for axis in positions.T)
        return np.sqrt(x * x + y * y)

    def fidelity(self, positions: np.ndarray) -> dict[str, float]:
        """Return the FIDELITY scores; NaN for a map that is not finite, or is a single point."""
        if not is_a_map(positions):
            return dict.fromkeys(FIDELITY, np.nan)
        distances = self.map_distances(positions)
        overlap = np.linalg.norm(self.standardised.T @ _standardised(positions), "nuc")
        n, k = len(positions), min(NEIGHBOURS, (len(positions) - 1) // 2)
        ranks = np.take_along_axis(self.neighbour_ranks, _nearest_others(positions, k), axis=1)
        intrusion = np.maximum(ranks - k, 0).sum()
        return {
            "pearson": _correlation(self.distances, distances),
            "spearman": _correlation(self.distance_ranks, _ranks(distances)),
            "procrustes": float(1 - overlap**2),
            "trustworthiness": 1 - 2 * intrusion / (n * k * (2 * n - 3 * k - 1)),
            "neighbour_recall": np.mean(ranks <= k),
        }

    def spearman_among(self, distances: np.ndarray) -> Callable[[np.ndarray], float]:
        """Return Spearman's correlation as a function of a bootstrap sample's rows.

        Pairs count as often as they are drawn, so they are sorted only once.
        """
        places = [np.unique_inverse(own).inverse_indices for own in (self.distances, distances)]

        def among(draws: np.ndarray) -> float:
            times = np.bincount(draws, minlength=len(self.standardised)).astype(float)
            copies = times.take(self.pairs[0]) * times.take(self.pairs[1])
            middle = (copies.sum() + 1) / 2
            a, b = (_mid_ranks(np.bincount(place, copies)).take(place) - middle for place in places)
            spread = np.sqrt((copies * a) @ a * ((copies * b) @ b))
            return float((copies * a) @ b / (spread or np.nan))

        return among


def is_a_map(positions: np.ndarray) -> bool:
    """Return whether the positions are finite and not all the same."""
    return bool(np.isfinite(positions).all() and np.ptp(positions, axis=0).any())


def has_enough_cases(status: np.ndarray) -> bool:
    """Return whether there are MIN_CASES cases and as many non-cases."""
    return min(np.sum(status == 1), np.sum(status == 0)) >= MIN_CASES


def area_ratios(positions: np.ndarray, statuses: np.ndarray) -> np.ndarray:
    """Return the RATIOS of the cases' area to that of everyone whose status is known.

    `statuses` is (n_statuses, n), each row unknown for the same patients; the result is
    (n_statuses, 3).
    """
    if not (is_a_map(positions) and has_enough_cases(statuses[0])):
        return np.full((len(statuses), len(RATIOS)), np.nan)
    whole = _areas(positions[~np.isnan(statuses[0])])
    whole[(whole == 0) | (whole[0] == 0)] = np.nan
    return np.array([_areas(positions[status == 1]) for status in statuses]) / whole


def gmm_ratio(positions: np.ndarray, status: np.ndarray) -> float:
    """Return the area of the cases' Gaussian ellipse over that of everyone of known status."""
    whole = _ellipse_area(positions[~np.isnan(status)])
    return (
        _ellipse_area(positions[status == 1]) / whole if whole and (status == 1).any() else np.nan
    )


def permuted(status: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, n) random permutations of the known statuses."""
    statuses, known = np.tile(status, (count, 1)), ~np.isnan(status)
    statuses[:, known] = rng.permuted(statuses[:, known], axis=1)
    return statuses


def _areas(positions: np.ndarray) -> np.ndarray:
    # A line through the points has the same hulls as the points, and is far quicker to build.
    points = shapely.linestrings(positions)
    hulls = shapely.convex_hull(points), shapely.concave_hull(points, CONCAVITY)
    return np.array([_ellipse_area(positions), *shapely.area(hulls)])


def _ellipse_area(positions: np.ndarray) -> float:
    """Return the area of a Gaussian's confidence ellipse, up to a constant; 0 for a line."""
    centred = positions - positions.mean(axis=0)
    (xx, xy), (_, yy) = centred.T @ centred / len(positions)
    determinant = xx * yy - xy * xy
    return float(np.sqrt(determinant)) if determinant > 1e-10 * (xx + yy) ** 2 else 0.0


def _nearest_others(positions: np.ndarray, count: int) -> np.ndarray:
    found = KDTree(positions).query(positions, count + 1)[1]
    is_self = found == np.arange(len(found))[:, None]
    # Among many identical positions, a patient may not have been found at all.
    is_self[~is_self.any(axis=1), -1] = True
    return found[~is_self].reshape(-1, count)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Mid-ranks. SciPy's rankdata sorts stably, which takes several times as long."""
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    return _mid_ranks(ties)[place]


def _lowest_ranks(values: np.ndarray) -> np.ndarray:
    """Count the values below each. Searching for them in order is several times quicker."""
    order, ranks = values.argsort(), np.empty(len(values), np.int32)
    ranks[order] = values[order].searchsorted(values[order])
    return ranks


def _mid_ranks(ties: np.ndarray) -> np.ndarray:
    """Return the rank of each distinct value, in order, from how many have it."""
    return ties.cumsum() - (ties - 1) / 2


def _standardised(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred / (np.linalg.norm(centred) or np.nan)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(_standardised(a) @ _standardised(b))
