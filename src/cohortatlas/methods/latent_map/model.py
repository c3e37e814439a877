"""The saved model: the chosen encoder, and the training patients on its map."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.describe.table_one import table_one
from cohortatlas.errors import InputError
from cohortatlas.methods.answers import FAR_OUTSIDE, reasons
from cohortatlas.methods.latent_map.days import daily_profiles
from cohortatlas.methods.latent_map.network import Network
from cohortatlas.methods.latent_map.phenotypes import patient_status
from cohortatlas.methods.latent_map.profiles import Profiles
from cohortatlas.methods.latent_map.risk import NeighbourRisk
from cohortatlas.methods.latent_map.settings import ChoiceSettings
from cohortatlas.methods.latent_map.space import Space, worst_status

SIMILAR = 50


@dataclass(frozen=True)
class Model:
    """The past patients are the training patients; each has a row in the frames and arrays."""

    space: Space
    network: Network
    neighbours: int
    past: pd.DataFrame
    """id"""
    positions: np.ndarray
    values: np.ndarray
    """Each feature's worst status, in the files' units."""
    status: pd.DataFrame
    """1, 0 or NaN for each phenotype and category."""

    @classmethod
    def build(
        cls, study: Study, profiles: Profiles, network: Network, settings: ChoiceSettings
    ) -> Self:
        # Among identical patients the first are retrieved, so a sorted file must not decide.
        rows = profiles.rows_of("train")
        order = person_lottery(study.cohort.take(rows), study.seed, "past").argsort(kind="stable")
        past = study.cohort.take(rows[order])
        return cls(
            profiles.space,
            network,
            min(settings.neighbours, max(5, len(past) // 10)),
            past.identity[["id"]],
            network.encode(profiles.points_of("train")[order]),
            worst_status(past, profiles.space.rules),
            patient_status(past, settings),
        )

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """x, y and each risk_<phenotype>. Outliers are excluded, but still get a flagged answer."""
        values = worst_status(cohort, self.space.rules)
        positions = self._encode(values)
        excluded = self.space.exclusions(values)
        is_fenced_off = excluded.notna().to_numpy() & ~np.isnan(positions[:, 0])
        doubts = {FAR_OUTSIDE: is_fenced_off | self.space.is_far_outside(values)}
        risks = {f"risk_{name}": risk for name, risk in self.risks(positions).items()}
        answers = pd.DataFrame({"x": positions[:, 0], "y": positions[:, 1]} | risks)
        return answers.assign(excluded=excluded, warning=reasons(doubts))

    def place(self, patient: Mapping[str, float]) -> np.ndarray:
        """The x and y of one patient, given a value for each feature."""
        values = [patient.get(find(name, patient) or name) for name in self.space.features]
        row = np.array(values, float)
        if absent := np.array(self.space.features)[~np.isfinite(row)].tolist():
            raise InputError(f"To place a patient, give a number for {', '.join(absent)}.")
        return self._encode(row[None])[0]

    def risks(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """For (n, 2) positions, each phenotype's share among the nearest past patients."""
        return {name: risk.at(positions) for name, risk in self._risks.items()}

    def nearest(self, position: np.ndarray, count: int = SIMILAR) -> tuple[np.ndarray, np.ndarray]:
        """Distances to and rows of the past patients nearest to one position."""
        distances, rows = self._tree.query(position, min(count, len(self.positions)))
        return np.atleast_1d(distances), np.atleast_1d(rows)

    def similar(self, position: np.ndarray, count: int = SIMILAR) -> pd.DataFrame:
        """The nearest past patients: id, x, y and distance, then features and phenotypes."""
        distances, rows = self.nearest(position, count)
        x, y = self.positions[rows].T
        where = pd.DataFrame(
            {"id": self.past["id"].array[rows], "x": x, "y": y, "distance": distances}
        )
        return pd.concat([where, self._described(rows)], axis=1)

    def against_the_rest(self, position: np.ndarray, count: int = SIMILAR) -> pd.DataFrame:
        """A Table 1 of the nearest past patients and of all the others."""
        is_near = np.zeros(len(self.positions), bool)
        is_near[self.nearest(position, count)[1]] = True
        everyone = self._described(np.arange(len(is_near)))
        groups = {"similar": is_near, "the rest": ~is_near}
        return table_one(everyone.to_numpy(float), list(everyone), groups)

    def status_of(self, rows: np.ndarray) -> pd.DataFrame:
        """These past patients' phenotypes."""
        # Without phenotypes the frame has no columns, and so comes back from Parquet with no rows.
        return self.status.reindex(rows)

    def trajectories(self, cohort: Cohort) -> pd.DataFrame:
        """id, time, x and y of every complete daily profile, in order."""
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
