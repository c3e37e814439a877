"""The combined risk of a format 1 model: a logistic model of levels, corrected by the trees."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.forest import SMALLEST_ERROR, WEIGHTED_MEAN, Forest, holds
from cohortatlas.stats.intervals import Z_95
from cohortatlas.stats.logistic import Logistic

OLDEST = 110
STACKING = "stacking"
WAYS = {STACKING: WEIGHTED_MEAN, "smallest error": SMALLEST_ERROR, "weighted mean": WEIGHTED_MEAN}


@dataclass(frozen=True)
class Terms:
    """Age, its band, sex, diseases, each measure's level or absence, and disease combinations."""

    coding: PredictorCoding
    combinations: np.ndarray
    sex_shares: np.ndarray
    """Someone of unknown sex is given the training patients' mix."""

    def dense(self, people: People) -> np.ndarray:
        """Return the design matrix."""
        coding, sex = self.coding, people.sex[:, None]
        sets = np.r_[1 << np.arange(len(coding.diseases)), self.combinations]
        columns = [
            np.ones(len(people)),
            (np.minimum(people.age, OLDEST) - 60) / 20,
            np.where(sex == UNKNOWN, self.sex_shares, sex == np.arange(len(coding.sexes))),
            people.band[:, None] == np.arange(len(coding.age_bands)),
            *(
                people.levels[:, [measure]] == np.r_[UNKNOWN, 1:n_levels]
                for measure, n_levels in enumerate(coding.n_levels)
            ),
            holds(people.diseases, sets),
        ]
        return np.column_stack(columns)


@dataclass(frozen=True)
class PooledRisk:
    """The pooled model and the trees, with the calibration that combines them."""

    forest: Forest
    terms: Terms
    pooled: Logistic
    way: str
    calibration: Logistic

    def risk(self, people: People) -> np.ndarray:
        """Return each person's risk."""
        pooled = self.terms.dense(people) @ self.pooled.coefficients
        return expit(self._log_odds(pooled, self._trees(people)[:, 0]))

    def half_widths(self, people: People) -> np.ndarray:
        """Return half the width of each risk's 95% interval, in log-odds.

        The errors of the pooled model and of the trees are added, as if fully correlated.
        """
        design, (trees, trees_error) = self.terms.dense(people), self._trees(people).T
        pooled = design @ self.pooled.coefficients
        centre = self._log_odds(pooled, trees)
        error = abs(self._log_odds(pooled + np.sqrt(self.pooled.variance(design)), trees) - centre)
        error += abs(self._log_odds(pooled, trees + trees_error) - centre)
        corrections = self._calibration_terms(pooled, trees)[1]
        return Z_95 * np.sqrt(error**2 + self.calibration.variance(corrections))

    def _log_odds(self, pooled: np.ndarray, trees: np.ndarray) -> np.ndarray:
        uncalibrated, terms = self._calibration_terms(pooled, trees)
        return uncalibrated + terms @ self.calibration.coefficients

    def _calibration_terms(
        self, pooled: np.ndarray, trees: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the uncalibrated log-odds, and the design of the model that corrects them.

        `trees` is NaN for someone in no group, who then gets the pooled model's log-odds.
        """
        grouped = ~np.isnan(trees)
        ones, trees = np.ones(len(pooled)), np.where(grouped, trees, pooled)
        if self.way == STACKING:
            return pooled, np.column_stack([ones, grouped, pooled, trees - pooled])
        return trees, np.column_stack([ones, grouped, pooled * ~grouped, trees * grouped])

    def _trees(self, people: People) -> np.ndarray:
        return self.forest.predictions(people, self.terms.coding.n_levels)[:, WAYS[self.way]]
