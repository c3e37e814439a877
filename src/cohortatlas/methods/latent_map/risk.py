"""The models that can give a patient's risk, each with a 95% interval."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from cohortatlas.methods.latent_map.network import row_by_row
from cohortatlas.stats.batches import in_batches
from cohortatlas.stats.intervals import Z_95, wilson

ON_THE_MAP, LOGISTIC = "neighbours on the map", "logistic regression"
SPLINES, INTERACTIONS = "regression with splines", "regression with interactions"
BLOCK_CELLS = 1_000_000


class NeighbourRisk:
    """Risk as the share of cases among the nearest past patients of known status.

    Patients at one position all count, or none does.
    """

    def __init__(self, positions: np.ndarray, status: np.ndarray, neighbours: int) -> None:
        known = ~np.isnan(status)
        places, place_of = np.unique(positions[known] @ [1, 1j], return_inverse=True)
        self.tree = KDTree(np.column_stack([places.real, places.imag]))
        self.patients = np.bincount(place_of)
        self.cases = np.bincount(place_of, status[known])
        self.neighbours = neighbours

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Return the risk at each of (n, 2) positions; NaN where a position is missing."""
        return np.divide(*self._counts(positions))

    def with_interval(self, positions: np.ndarray, design_effect: float) -> np.ndarray:
        """Return (3, n): each risk, and the ends of Wilson's interval."""
        cases, patients = self._counts(positions)
        return np.array([cases / patients, *wilson(cases, patients, design_effect)])

    def _counts(self, positions: np.ndarray) -> np.ndarray:
        counts = np.full((2, len(positions)), np.nan)
        placed = np.flatnonzero(np.isfinite(positions).all(axis=1))
        if self.tree.n and len(placed):
            for rows in in_batches(placed, BLOCK_CELLS // self.neighbours):
                counts[:, rows] = self._among_nearest(positions[rows])
        return counts

    def _among_nearest(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = self.tree.query(positions, min(self.neighbours, self.tree.n))[1]
        found = found.reshape(len(positions), -1)
        patients = self.patients[found]
        is_needed = patients.cumsum(axis=1) - patients < self.neighbours
        # One imaginary patient of average risk keeps every estimate off 0 and 1.
        cases = (self.cases[found] * is_needed).sum(axis=1) + self.cases.sum() / self.patients.sum()
        return cases, (patients * is_needed).sum(axis=1) + 1


@dataclass(frozen=True)
class Basis:
    """A regression's terms: an intercept, the standardised features, and perhaps curved ones."""

    centre: np.ndarray
    spread: np.ndarray
    knots: np.ndarray
    """(n_knots, n_features): where each standardised feature's slope may change."""
    has_products: bool

    def design(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, n_terms) matrix of (n, n_features) scaled features."""
        scores = (points - self.centre) / self.spread
        blocks = [np.ones((len(points), 1)), scores]
        # Each bend points away from the middle, so that a prior pulls towards the central slope.
        blocks += [np.maximum((scores - at) * np.where(at < 0, -1, 1), 0) for at in self.knots]
        if self.has_products:
            first, second = np.triu_indices(points.shape[1])
            blocks.append(scores[:, first] * scores[:, second])
        return np.hstack(blocks)


@dataclass(frozen=True)
class LogisticRisk:
    """A logistic regression on the scaled features."""

    terms: Basis
    coefficients: np.ndarray
    covariance: np.ndarray

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the risk of each of (n, n_features) scaled points."""
        return expit(np.hstack([log_odds for _, log_odds in self._blocks(points)]))

    def with_interval(self, points: np.ndarray, design_effect: float) -> np.ndarray:
        """Return (3, n): each risk, and the ends of its interval, normal in the log-odds."""
        parts = []
        for design, log_odds in self._blocks(points):
            variance = (row_by_row(design, self.covariance) * design).sum(axis=1)
            parts.append(log_odds + np.outer([0, -Z_95, Z_95], np.sqrt(variance * design_effect)))
        return expit(np.hstack(parts))

    def _blocks(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the design and the log-odds of a batch of points at a time."""
        for block in in_batches(points, BLOCK_CELLS // len(self.coefficients)):
            design = np.ascontiguousarray(self.terms.design(block))
            yield design, (design * self.coefficients).sum(axis=1)


@dataclass(frozen=True)
class RiskModel:
    """The model that was chosen for one phenotype."""

    name: str
    regression: LogisticRisk | None
    """None for the neighbours on the map."""
    design_effect: float
    """How many training rows are worth one, if people have several."""


def log_odds_of(risks: np.ndarray) -> np.ndarray:
    """Return the risks' log-odds, which are finite."""
    return logit(risks.clip(1e-12, 1 - 1e-12))


def widened(risks: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return (3, n) risks and intervals, with a further variance of the log-odds added to each."""
    centre, *ends = log_odds_of(risks)
    reach = np.hypot(ends - centre, Z_95 * np.sqrt(variance))
    return np.where(variance > 0, [risks[0], *expit(centre + [[-1], [1]] * reach)], risks)
