"""The saved model: for each outcome, the combined risk, and the groups' trees that explain it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find
from cohortatlas.cohort.targets import Target
from cohortatlas.methods.answers import FAR_OUTSIDE, Answer, Needs, reasons
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.forest import Forest
from cohortatlas.methods.comorbidity_risk.pooled import PooledRisk, Terms
from cohortatlas.methods.comorbidity_risk.settings import Outcome
from cohortatlas.methods.comorbidity_risk.smooth import SmoothRisk
from cohortatlas.stats.batches import in_batches
from cohortatlas.stats.intervals import Z_95
from cohortatlas.stats.logistic import BATCH_ROWS, Logistic

SMOOTH = "smooth"


@dataclass(frozen=True)
class OutcomeModel:
    """One outcome's combined risk and trees."""

    outcome: Outcome
    groups: pd.DataFrame
    """A row for each of the forest's groups. Its counts have not passed disclosure control."""
    forest: Forest
    smooth: SmoothRisk | None = None
    # A format 1 model has these in place of `smooth`.
    terms: Terms | None = None
    pooled: Logistic | None = None
    way: str = SMOOTH
    calibration: Logistic | None = None

    @property
    def combined(self) -> SmoothRisk | PooledRisk:
        """Return the model of the combined risk."""
        if self.terms and self.pooled and self.calibration:
            return PooledRisk(self.forest, self.terms, self.pooled, self.way, self.calibration)
        assert self.smooth
        return self.smooth

    def quoted_groups(self) -> pd.DataFrame:
        """Return `groups` with the counts and risks that `explain` gives, which are not training's."""
        return self.groups.assign(**self.forest.quoted.described(self.forest.roots))

    def risk(self, people: People) -> np.ndarray:
        """Return each person's combined risk, or NaN if they have no age band."""
        risk, combined = np.full(len(people), np.nan), self.combined
        for rows in in_batches(np.flatnonzero(people.band != UNKNOWN), BATCH_ROWS):
            risk[rows] = combined.risk(people.take(rows))
        # Rounded past the digits in which matrix products vary with the batch.
        return risk.round(8)

    def had_already(self, cohort: Cohort) -> np.ndarray:
        """Return whose codes show the outcome by the index date. A format 1 model counts nobody."""
        name = find(self.outcome.event, cohort.prevalent)
        return cohort.prevalent[name] if name and self.smooth else np.zeros(len(cohort), bool)

    def intervals(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        """Return a few people's risks, and their differences from the first person's.

        Each is (n_people, 3), with the two ends of a 95% interval.
        """
        combined, sides = self.combined, np.array([0, -1, 1])
        risk = combined.risk(people).clip(1e-12, 1 - 1e-12)
        slope = risk * (1 - risk)
        if isinstance(combined, SmoothRisk):
            covariance = combined.errors(people)
        else:
            # As if the risks were independent, which errs on the safe side for a difference.
            covariance = np.diag((combined.half_widths(people) * slope / Z_95) ** 2)
        variance = np.diag(covariance)
        risks = expit(logit(risk)[:, None] + np.outer(Z_95 * np.sqrt(variance) / slope, sides))
        risks = risks.round(8)
        error = np.sqrt((variance + variance[0] - 2 * covariance[0]).clip(0))
        return risks, risks[:, :1] - risks[0, 0] + np.outer(Z_95 * error, sides)


@dataclass(frozen=True)
class Model:
    """Gives each patient of age a risk of each outcome."""

    method: ClassVar[str] = "comorbidity_risk"
    gives: ClassVar[tuple[Answer, ...]] = ("risk",)

    coding: PredictorCoding
    outcomes: dict[str, OutcomeModel]
    searched: dict[str, pd.DataFrame]
    """For each outcome, every group that was tested, kept or not, in the numbers of `coding`."""

    @property
    def unconverged(self) -> list[str]:
        """Return the outcomes whose combined risk did not converge."""
        smooth = {name: own.smooth for name, own in self.outcomes.items() if own.smooth}
        return [name for name, own in smooth.items() if not all(c.converged for c in own.causes)]

    def needs(self) -> Needs:
        """Return the columns that `predict` reads, besides those in the roles of age and sex."""
        coding = self.coding
        # The index time is read only where a disease or measure comes from measurements.
        index = (coding.index_time,) if isinstance(coding.index_time, str) else ()
        return Needs((*coding.diseases, *coding.measures), index, age=True)

    def targets(self) -> list[Target]:
        """Return what each risk is a risk of."""
        targets = []
        for name, fitted in self.outcomes.items():
            own = fitted.outcome
            if own.by_disease:
                columns = own.event_columns(list(self.coding.diseases))
                targets.append(Target(name, condition=" or ".join(f"`{c}`" for c in columns)))
            else:
                targets.append(
                    Target(name, own.event, time=own.time, horizon=own.horizon, unit=own.unit)
                )
        return targets

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return risk_<outcome>, why a patient is `excluded`, and a `warning`."""
        people = self.coding.people(cohort)
        included = people.band != UNKNOWN
        answers = {f"risk_{name}": model.risk(people) for name, model in self.outcomes.items()}
        youngest = self.coding.age_bands[0]
        excluded = {
            f"younger than {youngest:g}": people.age < youngest,
            "age unknown": np.isnan(people.age),
        }
        had = {name: own.had_already(cohort) for name, own in self.outcomes.items()}
        for name, rows in had.items():
            answers[f"risk_{name}"][rows] = np.nan
        excluded["had the outcome already"] = had_all = np.all(list(had.values()), axis=0)
        included &= ~had_all
        missing = [np.isnan(self.coding.disease(cohort, name)) for name in self.coding.diseases]
        doubts = {
            "sex unknown or unseen": included & (people.sex == UNKNOWN),
            "a disease unknown, and taken as absent": included & np.any(missing, axis=0),
            "the model did not converge": included & bool(self.unconverged),
            FAR_OUTSIDE: included & self.coding.is_far_outside(cohort),
            **{f"had {name} already": included & rows for name, rows in had.items()},
        }
        return pd.DataFrame(answers | {"excluded": reasons(excluded), "warning": reasons(doubts)})
