"""Smooth surfaces through a map's cells. They are made from published cells, so tell no more."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

PIXELS = 360
BANDWIDTH = 0.55
"""The Gaussian kernel's standard deviation, in cells. Much less, and the hexagons show through."""
EDGE = 0.62
"""The sum of kernels at the outline, where a lone cell's own is 1 at its centre."""


@dataclass(frozen=True)
class Surface:
    """A grid of pixels over some cells, with each cell's kernel along either axis."""

    x: np.ndarray
    y: np.ndarray
    across: np.ndarray
    up: np.ndarray

    @classmethod
    def over(cls, cells: pd.DataFrame) -> Self:
        """Lay the grid over the cells, with a margin of one cell."""
        grids, kernels = [], []
        for centre, size in (("x", "width"), ("y", "height")):
            centres, sizes = cells[centre].to_numpy(float), cells[size].to_numpy(float)
            grids.append(np.linspace((centres - sizes).min(), (centres + sizes).max(), PIXELS))
            kernels.append(
                np.exp(-np.square((grids[-1][:, None] - centres) / (BANDWIDTH * sizes)) / 2)
            )
        return cls(*grids, *kernels)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        return self.x[0], self.x[-1], self.y[0], self.y[-1]

    def total(self, values: np.ndarray | float) -> np.ndarray:
        """Return the sum of the cells' values under the kernel, at each pixel."""
        return (self.up * values) @ self.across.T

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the kernel-weighted mean of the values that are known, at each pixel."""
        known = ~np.isnan(values)
        return self.total(np.where(known, values, 0)) / np.maximum(self.total(1.0 * known), 1e-300)

    def opacity(self, is_drawn: np.ndarray | float = 1.0) -> np.ndarray:
        """Return 1 inside the outline of these cells and 0 outside, with a soft edge."""
        return np.clip((self.total(1.0 * is_drawn) - EDGE) * 25 + 0.5, 0, 1)
