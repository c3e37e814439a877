"""The map in hexagonal cells. Every value rests on enough patients to be published."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cohortatlas.describe.maps import CELL, cell_size, hexagons
from cohortatlas.describe.table_one import rounded_means
from cohortatlas.methods.latent_map.metrics import has_enough_cases
from cohortatlas.results.counts import SMALLEST_COUNT

KERNEL_REACH = 2
"""In bandwidths: how near cases must be to count towards showing a density."""


@dataclass(frozen=True)
class Atlas:
    positions: np.ndarray

    @cached_property
    def cell_of(self) -> pd.DataFrame:
        return hexagons(self.positions, cell_size(self.positions))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Those that are not sparse."""
        sizes = self.cell_of.groupby(CELL).size()
        return sizes.index[sizes >= SMALLEST_COUNT].to_frame(index=False)

    def means(self, values: np.ndarray) -> pd.DataFrame:
        """A variable's `mean` in each cell where it is known for enough patients."""
        # Otherwise a cell's mean could be little but one patient's extreme value.
        values = values.clip(*np.nanquantile(values, [0.01, 0.99]))
        alike = self.cell_of.assign(value=values).groupby([*CELL, "value"]).size().groupby(CELL)
        # The mean of only two values tells how many patients have each.
        is_enough = alike.min().where(alike.size() == 2, alike.sum()) >= SMALLEST_COUNT
        means = self.cell_of.assign(mean=values).groupby(CELL)["mean"].mean().dropna()[is_enough]
        return means.reset_index().assign(mean=rounded_means(means.to_numpy(), values))

    def phenotype(self, status: np.ndarray, neighbours: int) -> pd.DataFrame:
        """Each cell's `density` of cases and `risk`; no rows for a phenotype that is too rare."""
        if not has_enough_cases(status) or self.cells.empty:
            return self.cells[:0].assign(density=np.nan, risk=np.nan)
        density = case_density(self.positions[status == 1], self.cells[["x", "y"]].to_numpy())
        return self.cells.assign(density=density.round(2), risk=self._risk(status, neighbours))

    def _risk(self, status: np.ndarray, neighbours: int) -> list[float]:
        """The circle around a cell grows until it holds enough cases and enough non-cases."""
        known = ~np.isnan(status)
        positions, is_case, risks = self.positions[known], status[known] == 1, []
        needed = (
            (is_case, SMALLEST_COUNT),
            (~is_case, SMALLEST_COUNT),
            (slice(None), min(neighbours, len(is_case))),
        )
        for centre in self.cells[["x", "y"]].to_numpy():
            distances = cdist([centre], positions)[0]
            radius = max(np.partition(distances[who], n - 1)[n - 1] for who, n in needed)
            risks.append(float(f"{is_case[distances <= radius].mean():.2g}"))
        return risks


def case_density(
    cases: np.ndarray, places: np.ndarray, min_near: int = SMALLEST_COUNT
) -> np.ndarray:
    """A Gaussian kernel estimate by Scott's rule, as a share of its peak; NaN where cases are few."""
    variances, axes = np.linalg.eigh(np.cov(cases.T) * len(cases) ** (-1 / 3))
    whiten = axes / np.sqrt(variances.clip(min=1e-12 * variances.max() or 1))
    cases, density = cases @ whiten, np.full(len(places), np.nan)
    for row, place in enumerate(places @ whiten):
        squares = cdist([place], cases, "sqeuclidean")
        if np.sum(squares < KERNEL_REACH**2) >= min_near:
            density[row] = np.exp(-squares / 2).sum()
    return density / (np.fmax.reduce(density) or np.nan)
