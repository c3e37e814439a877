"""The saved model: for each outcome, the groups' trees, a pooled model, and how they combine."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.targets import Target
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, reasons
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.forest import SMALLEST_ERROR, WEIGHTED_MEAN, Forest
from cohortatlas.methods.comorbidity_risk.pooled import BATCH_ROWS, Terms
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.stats.batches import in_batches
from cohortatlas.stats.intervals import Z_95
from cohortatlas.stats.logistic import Logistic

STACKING = "stacking"
WAYS = {STACKING: WEIGHTED_MEAN, "smallest error": SMALLEST_ERROR, "weighted mean": WEIGHTED_MEAN}


def calibration_terms(
    way: str, pooled: np.ndarray, trees: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the uncalibrated log-odds, and the design matrix of the model that corrects them.

    `pooled` and `trees` are log-odds. `trees` is NaN for someone in no group, who then gets the
    pooled model's.
    """
    grouped = ~np.isnan(trees)
    ones, trees = np.ones(len(pooled)), np.where(grouped, trees, pooled)
    if way == STACKING:
        return pooled, np.column_stack([ones, grouped, pooled, trees - pooled])
    return trees, np.column_stack([ones, grouped, pooled * ~grouped, trees * grouped])


@dataclass(frozen=True)
class OutcomeModel:
    """One outcome's trees and pooled model, with the calibration that combines them."""

    outcome: Outcome
    groups: pd.DataFrame
    """A row for each of the forest's groups. Its counts have not passed disclosure control."""
    forest: Forest
    terms: Terms
    pooled: Logistic
    way: str
    calibration: Logistic

    def risk(self, people: People) -> np.ndarray:
        """Return each person's combined risk."""
        risk = np.empty(len(people))
        # In the order of the strata, so that a batch meets few groups.
        order = np.argsort(people.stratum, kind="stable")
        for rows in in_batches(order, BATCH_ROWS):
            batch = people.take(rows)
            pooled = self.terms.dense(batch) @ self.pooled.coefficients
            risk[rows] = expit(self.log_odds(pooled, self._trees(batch)[:, 0]))
        # Rounded past the digits in which matrix products vary with the batch.
        return risk.round(8)

    def risk_with_interval(self, people: People) -> tuple[np.ndarray, ...]:
        """Return the risks of a few people, and the two ends of their 95% intervals.

        The errors of the pooled model and of the trees are added, as if fully correlated.
        """
        design, (trees, trees_error) = self.terms.dense(people), self._trees(people).T
        pooled = design @ self.pooled.coefficients
        centre = self.log_odds(pooled, trees)
        error = abs(self.log_odds(pooled + np.sqrt(self.pooled.variance(design)), trees) - centre)
        error += abs(self.log_odds(pooled, trees + trees_error) - centre)
        terms = calibration_terms(self.way, pooled, trees)[1]
        half = Z_95 * np.sqrt(error**2 + self.calibration.variance(terms))
        return tuple(expit(centre + side * half).round(8) for side in (0, -1, 1))

    def log_odds(self, pooled: np.ndarray, trees: np.ndarray) -> np.ndarray:
        """Return the calibrated log-odds, from those of the pooled model and of the trees."""
        uncalibrated, terms = calibration_terms(self.way, pooled, trees)
        return uncalibrated + terms @ self.calibration.coefficients

    def _trees(self, people: People) -> np.ndarray:
        return self.forest.predictions(people, self.terms.coding.n_levels)[:, WAYS[self.way]]


@dataclass(frozen=True)
class Model:
    """Gives each patient of age a risk of each outcome."""

    method: ClassVar[str] = "comorbidity_risk"
    gives: ClassVar[tuple[Answer, ...]] = ("risk",)

    coding: PredictorCoding
    outcomes: dict[str, OutcomeModel]
    searched: dict[str, pd.DataFrame]
    """For each outcome, every group that was tested, kept or not, in the numbers of `coding`."""

    def needs(self) -> Needs:
        """Return the columns that `predict` reads, besides those in the roles of age and sex."""
        coding = self.coding
        # The index time is read only where a disease or measure comes from measurements.
        index = (coding.index_time,) if isinstance(coding.index_time, str) else ()
        return Needs((*coding.diseases, *coding.measures), index)

    def targets(self) -> list[Target]:
        """Return what each risk is a risk of."""
        targets = []
        for name, fitted in self.outcomes.items():
            own = fitted.outcome
            if own.by_disease:
                columns = own.event_columns(list(self.coding.diseases))
                targets.append(Target(name, condition=" or ".join(f"`{c}`" for c in columns)))
            else:
                targets.append(Target(name, own.event, time=own.time, horizon=own.horizon))
        return targets

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return risk_<outcome>, why a patient is `excluded`, and a `warning`."""
        people = self.coding.people(cohort)
        included = people.band != UNKNOWN
        of_age, answers = people.take(included), {}
        for name, model in self.outcomes.items():
            answers[f"risk_{name}"] = risk = np.full(len(people), np.nan)
            risk[included] = model.risk(of_age)
        youngest = self.coding.age_bands[0]
        excluded = {
            f"younger than {youngest:g}": people.age < youngest,
            "age unknown": np.isnan(people.age),
        }
        missing = [np.isnan(self.coding.disease(cohort, name)) for name in self.coding.diseases]
        doubts = {
            "sex unknown or unseen": included & (people.sex == UNKNOWN),
            "a disease unknown, and taken as absent": included & np.any(missing, axis=0),
            FAR_OUTSIDE: included & self.coding.is_far_outside(cohort),
        }
        return pd.DataFrame(answers | {"excluded": reasons(excluded), "warning": reasons(doubts)})
