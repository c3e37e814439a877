"""Placing patients on a finished map, each independently of all others.

UMAP and openTSNE optimise a batch jointly, so their answers depend on who else is in it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortatlas.mapping.neighbours import nearest

NEIGHBOURS = 25
_MEDIAN_STEPS = 10


@dataclass(frozen=True)
class Neighbourhoods:
    """Each patient's nearest anchors and their weights, both (n_patients, n_neighbours)."""

    anchors: np.ndarray
    weights: np.ndarray

    @classmethod
    def find(cls, anchors: np.ndarray, multiplicity: np.ndarray, points: np.ndarray) -> Self:
        """Weights are unbounded at an anchor and fade to nothing at the farthest neighbour, so a
        position changes smoothly with the patient and an anchor keeps its own."""
        distances, found = nearest(anchors, points, min(NEIGHBOURS, len(anchors)))
        relative = distances / np.maximum(distances[:, -1:], 1e-300)
        weights = multiplicity[found] * (1.001 - relative) / (np.square(relative) + 1e-12)
        return cls(found, weights)

    def place(self, layout: np.ndarray) -> np.ndarray:
        """Place points at their neighbours' weighted geometric median.

        The mean could fall between clusters.
        """
        around = (layout[:, 0] + 1j * layout[:, 1])[self.anchors]
        pull = self.weights
        for _ in range(_MEDIAN_STEPS):
            centre = (pull * around).sum(axis=1) / pull.sum(axis=1)
            pull = self.weights / (np.abs(around - centre[:, None]) + 1e-3)
        return np.column_stack([centre.real, centre.imag])
