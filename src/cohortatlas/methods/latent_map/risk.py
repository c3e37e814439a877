"""Risk as the share of cases among the nearest past patients on the map."""

import numpy as np
from scipy.spatial import KDTree

BLOCK_CELLS = 1_000_000


class NeighbourRisk:
    """Patients of unknown status are passed over. Those at one position all count, or none does."""

    def __init__(self, positions: np.ndarray, status: np.ndarray, neighbours: int) -> None:
        known = ~np.isnan(status)
        places, place_of = np.unique(positions[known] @ [1, 1j], return_inverse=True)
        self.tree = KDTree(np.column_stack([places.real, places.imag]))
        self.patients = np.bincount(place_of)
        self.cases = np.bincount(place_of, status[known])
        self.neighbours = neighbours

    def at(self, positions: np.ndarray) -> np.ndarray:
        risks = np.full(len(positions), np.nan)
        placed = np.flatnonzero(np.isfinite(positions).all(axis=1))
        block = BLOCK_CELLS // self.neighbours
        for start in range(0, len(placed) if self.tree.n else 0, block):
            rows = placed[start : start + block]
            risks[rows] = self._among_nearest(positions[rows])
        return risks

    def _among_nearest(self, positions: np.ndarray) -> np.ndarray:
        found = self.tree.query(positions, min(self.neighbours, self.tree.n))[1]
        found = found.reshape(len(positions), -1)
        patients = self.patients[found]
        is_needed = patients.cumsum(axis=1) - patients < self.neighbours
        # One imaginary patient of average risk keeps every estimate off 0 and 1.
        cases = (self.cases[found] * is_needed).sum(axis=1) + self.cases.sum() / self.patients.sum()
        return cases / ((patients * is_needed).sum(axis=1) + 1)
