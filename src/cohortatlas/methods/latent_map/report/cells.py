"""Means, densities and risks in the map's hexagonal cells, with the people behind each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cohortatlas.describe.maps import CELL, cell_counts, cell_size, hexagons
from cohortatlas.describe.rates import people_behind
from cohortatlas.methods.latent_map.fit.metrics import MIN_CASES
from cohortatlas.stats.counting import people_in

KERNEL_REACH = 2
"""In bandwidths: how near a case must be to count among the people behind a density."""
CIRCLE_GROWTH = 1.5
RISK_COUNTS = ["_n", "_cases", "_people_near", "_people_with", "_people_without"]


@dataclass(frozen=True)
class CellMap:
    """Patients' positions, divided into cells."""

    positions: np.ndarray
    people: np.ndarray

    @cached_property
    def cell_of(self) -> pd.DataFrame:
        """Each patient's cell."""
        return hexagons(self.positions, cell_size(self.positions, self.people))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Each cell that holds anyone, with its `n` and `_people`."""
        return cell_counts(self.cell_of, self.people)

    def means(self, values: np.ndarray) -> pd.DataFrame:
        """Return a variable's `mean` in each cell where it is known for anyone."""
        # Otherwise one extreme value would decide its cell's mean, and the scale of colours.
        values = values.clip(*np.nanquantile(values, [0.01, 0.99]))
        rows = self.cell_of.assign(value=values, person=self.people).dropna()
        # Where most patients share one value, such as 0, a mean rests on those who differ.
        is_usual = rows["value"] == rows["value"].median()
        if is_usual.mean() > 0.5:
            rows["person"] = rows["person"].mask(is_usual)
        means = rows.groupby(CELL).agg(mean=("value", "mean"), _people_mean=("person", "nunique"))
        means = means.reset_index().merge(self.cells.drop(columns="n"))
        return means.assign(_spread=np.nanstd(values))

    def phenotype(self, status: np.ndarray, neighbours: int) -> pd.DataFrame:
        """Return each cell's `density` of cases and `risk`; no rows if too few people differ."""
        known = ~np.isnan(status)
        positions, is_case, people = self.positions[known], status[known] == 1, self.people[known]
        if not _is_steady(is_case, people):
            return pd.DataFrame()
        centres, cases = self.cells[["x", "y"]].to_numpy(), positions[is_case]
        density, people_near = case_density(cases, people[is_case], centres)
        circles = (_circle(cdist([c], positions)[0], is_case, people, neighbours) for c in centres)
        counts = pd.DataFrame(
            [
                (rows.sum(), is_case[rows].sum(), *people_behind(is_case[rows], people[rows]))
                for rows in circles
            ],
            columns=RISK_COUNTS,
        )
        return (
            self.cells.drop(columns="n")
            .assign(
                density=density, risk=counts["_cases"] / counts["_n"], _people_density=people_near
            )
            .join(counts)
        )


def case_density(
    cases: np.ndarray, people: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cases' density at each place, and how many different `people` are near it.

    The density is a Gaussian kernel estimate by Scott's rule, as a share of its peak.
    """
    variances, axes = np.linalg.eigh(np.cov(cases.T) * len(cases) ** (-1 / 3))
    whiten = axes / np.sqrt(variances.clip(min=1e-12 * variances.max() or 1))
    cases, density, near = cases @ whiten, np.zeros(len(places)), np.zeros(len(places), int)
    for row, place in enumerate(places @ whiten):
        squares = cdist([place], cases, "sqeuclidean")[0]
        density[row] = np.exp(-squares / 2).sum()
        near[row] = people_in(squares < KERNEL_REACH**2, people)
    return density / (density.max() or np.nan), near


def _circle(
    distances: np.ndarray, is_case: np.ndarray, people: np.ndarray, size: int
) -> np.ndarray:
    """Return a mask of the nearest patients: `size` of them, or more until their risk is steady.

    The circle grows in fixed steps. One that stopped at a case would tell where that case is.
    """
    while size < len(distances):
        inside = distances <= np.partition(distances, size - 1)[size - 1]
        if _is_steady(is_case[inside], people[inside]):
            return inside
        size = int(size * CIRCLE_GROWTH)
    return np.ones(len(distances), bool)


def _is_steady(is_case: np.ndarray, people: np.ndarray) -> bool:
    return min(people_in(is_case, people), people_in(~is_case, people)) >= MIN_CASES
