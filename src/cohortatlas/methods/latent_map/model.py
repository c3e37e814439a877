"""The saved model: the chosen encoder, and the training patients on its map."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.targets import Target
from cohortatlas.describe.table_one import table_one
from cohortatlas.errors import InputError
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, reasons
from cohortatlas.methods.latent_map.features import Scaling, daily_profiles, worst_status
from cohortatlas.methods.latent_map.network import Network

SIMILAR = 50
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


@dataclass(frozen=True)
class Model:
    """Places patients on the map, and gives their risks and the most similar past patients.

    The past patients are the training patients; each has a row in the frames and arrays.
    """

    method: ClassVar[str] = "latent_map"
    gives: ClassVar[tuple[Answer, ...]] = ("position", "risk")

    space: Scaling
    network: Network
    neighbours: int
    past: pd.DataFrame
    """The column `id`."""
    positions: np.ndarray
    values: np.ndarray
    """Each feature's worst status, in the files' units."""
    status: pd.DataFrame
    """1, 0 or NaN for each phenotype and category."""

    def needs(self) -> Needs:
        """Return the columns that `predict` reads."""
        return Needs(tuple(self.space.features))

    def targets(self) -> list[Target]:
        """Return what each risk is a risk of. A category's condition is in the settings."""
        return [Target(name, name) for name in self.status]

    def points(self, cohort: Cohort) -> np.ndarray:
        """Return the patients' scaled features, whose distances the map is meant to keep."""
        return self.space.points(worst_status(cohort, self.space.rules))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Place patients on the map, and give their risks.

        Args:
            cohort: Patients with the model's features.

        Returns:
            A row for each: `x`, `y`, every `risk_<phenotype>`, `excluded` and `warning`. Outliers
            are excluded, but still get an answer, with a warning.
        """
        values = worst_status(cohort, self.space.rules)
        positions = self._encode(values)
        excluded = self.space.exclusions(values)
        is_fenced_off = excluded.notna().to_numpy() & ~np.isnan(positions[:, 0])
        doubts = {FAR_OUTSIDE: is_fenced_off | self.space.is_far_outside(values)}
        risks = {f"risk_{name}": risk for name, risk in self.risks(positions).items()}
        answers = pd.DataFrame({"x": positions[:, 0], "y": positions[:, 1]} | risks)
        return answers.assign(excluded=excluded, warning=reasons(doubts))

    def place(self, patient: Mapping[str, float]) -> np.ndarray:
        """Place one patient on the map.

        Args:
            patient: A value for each feature, by name, in the files' units.

        Returns:
            The x and y.
        """
        values = [patient.get(find(name, patient) or name) for name in self.space.features]
        row = np.array(values, float)
        if absent := np.array(self.space.features)[~np.isfinite(row)].tolist():
            raise InputError(f"To place a patient, give a number for {', '.join(absent)}.")
        return self._encode(row[None])[0]

    def risks(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Return each phenotype's share among the past patients nearest to some positions.

        Args:
            positions: Of shape (n, 2).

        Returns:
            The n risks, by phenotype.
        """
        return {name: risk.at(positions) for name, risk in self._risks.items()}

    def nearest(self, position: np.ndarray, count: int = SIMILAR) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances to and rows of the past patients nearest to one position."""
        distances, rows = self._tree.query(position, min(count, len(self.positions)))
        return np.atleast_1d(distances), np.atleast_1d(rows)

    def similar(self, position: np.ndarray, count: int = SIMILAR) -> pd.DataFrame:
        """Find the past patients nearest to a position.

        Args:
            position: An x and y, as from `place`.
            count: How many past patients to take.

        Returns:
            A row for each, nearest first: `id`, `x`, `y`, `distance`, features and phenotypes.
        """
        distances, rows = self.nearest(position, count)
        x, y = self.positions[rows].T
        where = pd.DataFrame(
            {"id": self.past["id"].array[rows], "x": x, "y": y, "distance": distances}
        )
        return pd.concat([where, self._described(rows)], axis=1)

    def against_the_rest(self, position: np.ndarray, count: int = SIMILAR) -> pd.DataFrame:
        """Compare the past patients nearest to a position with all the others.

        Args:
            position: An x and y, as from `place`.
            count: How many past patients to take.

        Returns:
            A Table 1, with a row for each `group` (`similar` or `the rest`) and `feature`.
        """
        is_near = np.zeros(len(self.positions), bool)
        is_near[self.nearest(position, count)[1]] = True
        everyone = self._described(np.arange(len(is_near)))
        groups = {"similar": is_near, "the rest": ~is_near}
        return table_one(everyone.to_numpy(float), list(everyone), groups)

    def status_of(self, rows: np.ndarray) -> pd.DataFrame:
        """Return these past patients' phenotypes."""
        # A saved frame without columns, as when there are no phenotypes, may have lost its rows.
        return self.status.reindex(rows)

    def trajectories(self, cohort: Cohort) -> pd.DataFrame:
        """Place each patient at every time at which all the features were measured.

        Args:
            cohort: Patients with the model's features.

        Returns:
            The columns `id`, `time`, `x` and `y`, in order of patient and time.
        """
        days = daily_profiles(cohort, self.space.rules)
        x, y = self._encode(days.to_numpy(float)).T
        rows, times = (days.index.get_level_values(level) for level in ("row", "time"))
        return pd.DataFrame({"id": cohort.ids.array[rows], "time": times, "x": x, "y": y})

    def _encode(self, values: np.ndarray) -> np.ndarray:
        return self.network.encode(self.space.points(values))

    def _described(self, rows: np.ndarray) -> pd.DataFrame:
        matrix = np.hstack([self.values[rows], self.status_of(rows).to_numpy(float)])
        return pd.DataFrame(matrix, columns=[*self.space.features, *self.status])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.positions)

    @cached_property
    def _risks(self) -> dict[str, NeighbourRisk]:
        return {
            name: NeighbourRisk(self.positions, status.to_numpy(), self.neighbours)
            for name, status in self.status.items()
        }
