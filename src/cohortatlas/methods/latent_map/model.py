"""The saved model: the chosen network, and the training patients on its map."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import find
from cohortatlas.cohort.targets import Target
from cohortatlas.describe.table_one import table_one
from cohortatlas.errors import InputError
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, reasons
from cohortatlas.methods.latent_map.features import Scaling
from cohortatlas.methods.latent_map.forecast import Forecast
from cohortatlas.methods.latent_map.network import Encoder, Network
from cohortatlas.methods.latent_map.risk import NeighbourRisk, RiskModel, log_odds_of, widened
from cohortatlas.methods.latent_map.timeline import Timeline, complete_profiles

SIMILAR = 50
FILLED_IN = "missing values filled in"
INTERVAL = ("", "_low", "_high")


@dataclass(frozen=True)
class Model:
    """Places patients on the map, and gives their risks and the most similar past patients.

    The past patients are the training patients; each has a row in the frames and arrays.
    """

    method: ClassVar[str] = "latent_map"
    gives: ClassVar[tuple[Answer, ...]] = ("position", "risk")

    space: Scaling
    network: Network | Encoder
    neighbours: int
    past: pd.DataFrame
    """The column `id`."""
    positions: np.ndarray
    values: np.ndarray
    """Each feature's worst status, in the files' units; NaN where it is missing."""
    status: pd.DataFrame
    """1, 0 or NaN for each phenotype and category."""
    risk_models: dict[str, RiskModel] = field(default_factory=dict)
    """A phenotype without one takes its risk from the neighbours, and has no interval."""
    timeline: Timeline | None = None
    """Without it, a trajectory has only the times at which every feature was measured."""
    forecast: Forecast | None = None

    def needs(self) -> Needs:
        """Return the columns that `predict` reads."""
        if not self.forecast:
            return Needs(tuple(self.space.features))
        return Needs(tuple(self.space.features), tuple(self.forecast.columns), self.forecast.as_of)

    def targets(self) -> list[Target]:
        """Return what each risk is a risk of. A category's condition is in the settings."""
        return [Target(name, name) for name in self.status]

    def points(self, cohort: Cohort) -> np.ndarray:
        """Return the patients' scaled features, whose distances the map is meant to keep."""
        return self.space.points(self.space.values(cohort))

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Place patients on the map, and give their risks.

        Args:
            cohort: Patients with the model's features.

        Returns:
            A row for each: `x`, `y`, every `risk_<phenotype>` with `_low` and `_high`, the features
            that were `imputed`, `excluded` and `warning`. Those outside a fence are excluded, but
            still get an answer, with a warning. A forecast has no risk of what is `decided`.
        """
        answers = self._answers(self.space.values(cohort))
        if self.forecast and self.forecast.conditions:
            decided = self.forecast.decided(cohort)
            for name in decided:
                answers.loc[decided[name], [f"risk_{name}{end}" for end in INTERVAL]] = np.nan
            answers.insert(answers.columns.get_loc("excluded"), "decided", _names_where(decided))
        return answers

    def answer(self, patient: Mapping[str, float | None]) -> pd.Series:
        """Give one patient's position and risks, as `predict` would.

        Args:
            patient: As for `place`.

        Returns:
            The patient's row of `predict`.
        """
        return self._answers(self._row(patient)).iloc[0]

    def place(self, patient: Mapping[str, float | None]) -> np.ndarray:
        """Place one patient on the map.

        Args:
            patient: The features' values, by name, in the files' units. If the model fills in
                missing values, up to half may be left out or None.

        Returns:
            The x and y.
        """
        return self._encode(self._row(patient))[0]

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
        """Place each patient in every bin of time in which they were measured, up to `as_of`.

        Args:
            cohort: Patients with the model's features.

        Returns:
            The columns `id`, `time` (the bin's end), `x` and `y`, in order of patient and time, and
            the features that were `carried` forward or `imputed`.
        """
        marks = {}
        if self.timeline is None:
            profiles = complete_profiles(cohort, self.space.rules)
        else:
            known = known_by(cohort, self.space.as_of)
            profiles, carried = self.timeline.profiles(known, self.space.rules)
            marks = {"carried": _names_where(carried), "imputed": _names_where(profiles.isna())}
        x, y = self._encode(profiles.to_numpy(float)).T
        rows, times = (profiles.index.get_level_values(level) for level in ("row", "time"))
        points = pd.DataFrame({"id": cohort.ids.array[rows], "time": times, "x": x, "y": y} | marks)
        return points.dropna(subset="x", ignore_index=True)

    def _answers(self, values: np.ndarray) -> pd.DataFrame:
        points = self.space.points(values)
        positions, excluded = self.network.encode(points), self.space.exclusions(values)
        is_placed = ~np.isnan(positions[:, 0])
        answers = {"x": positions[:, 0], "y": positions[:, 1]}
        for name in self._risks:
            risks = self._shown_risks(name, points, positions, np.isnan(values))
            answers |= {
                f"risk_{name}{end}": risk for end, risk in zip(INTERVAL, risks, strict=False)
            }
        is_fenced_off = excluded.notna().to_numpy() & is_placed
        doubts = {FAR_OUTSIDE: is_fenced_off | self.space.is_far_outside(values)}
        if self.space.imputer:
            filled = np.isnan(values) & is_placed[:, None]
            answers["imputed"] = _names_where(pd.DataFrame(filled, columns=self.space.features))
            doubts[FILLED_IN] = filled.any(axis=1)
        return pd.DataFrame(answers).assign(excluded=excluded, warning=reasons(doubts))

    def _shown_risks(
        self, name: str, points: np.ndarray, positions: np.ndarray, missing: np.ndarray
    ) -> np.ndarray:
        """Return a phenotype's risks, and under them their intervals if the model has any."""
        near = self._risks[name]
        if (chosen := self.risk_models.get(name)) is None:
            return near.at(positions)[None]
        if regression := chosen.regression:
            risks = regression.with_interval(points, chosen.design_effect)
        else:
            risks = near.with_interval(positions, chosen.design_effect)
        if self.space.imputer is None:
            return risks

        def log_odds(at: np.ndarray) -> np.ndarray:
            return log_odds_of(
                regression.at(at) if regression else near.at(self.network.encode(at))
            )

        return widened(risks, self.space.imputer.variance_of(log_odds, points, missing))

    def _row(self, patient: Mapping[str, float | None]) -> np.ndarray:
        features = self.space.features
        row = np.array([patient.get(find(name, patient) or name) for name in features], float)
        # Beside a feature that is left out, an unknown name is probably its misspelling.
        is_misspelt = not all(find(n, patient) for n in features) and not all(
            find(name, features) for name in patient
        )
        can_fill = self.space.imputer and np.isnan(row).mean() <= 0.5 and not is_misspelt
        if absent := np.array(features)[np.isinf(row) if can_fill else ~np.isfinite(row)].tolist():
            raise InputError(f"To place a patient, give a number for {', '.join(absent)}.")
        return row[None]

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


def _names_where(masks: pd.DataFrame) -> pd.Series:
    """Join with semicolons, for each row, the columns that hold; missing if none does."""
    matrix, names = masks.to_numpy(bool), masks.columns.to_numpy(str)
    texts = np.full(len(masks), None)
    for row in np.flatnonzero(matrix.any(axis=1)):
        texts[row] = "; ".join(names[matrix[row]])
    return pd.Series(texts, dtype="str")
