"""A logistic model of everyone, across the strata."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, Coding, People
from cohortatlas.methods.comorbidity_risk.follow_up import FollowUp
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.stats.logistic import Logistic, fit_logistic

BATCH_ROWS = 20_000
OLDEST = 110
# Prior standard deviations of log odds ratios. Most combinations add little to their diseases.
INTERCEPT_SD, MAIN_EFFECT_SD, COMBINATION_SD = 100.0, 1.0, 0.25
# Gaps are rare or come together in training, but a new patient may have any pattern of them.
GAP_SD = 0.25


@dataclass(frozen=True)
class Terms:
    """Age, its band, sex, diseases, each measure's level or gap, and combinations of diseases."""

    coding: Coding
    combinations: np.ndarray
    sex_shares: np.ndarray
    """Someone of unknown sex is given the training patients' mix."""

    def dense(self, people: People) -> np.ndarray:
        return np.hstack(self._blocks(people), dtype=float)

    def matrix(self, people: People) -> sparse.csr_array:
        parts = []
        for start in range(0, max(len(people), 1), BATCH_ROWS):
            numbers, flags = self._blocks(people.take(slice(start, start + BATCH_ROWS)))
            parts.append(sparse.hstack([sparse.csr_array(numbers), sparse.csr_array(flags)], "csr"))
        return sparse.vstack(parts, "csr")

    def _blocks(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        coding, sex = self.coding, people.sex[:, None]
        numbers = [
            np.ones(len(people)),
            (np.minimum(people.age, OLDEST) - 60) / 20,
            np.where(sex == UNKNOWN, self.sex_shares, sex == np.arange(len(coding.sexes))),
        ]
        sets = np.r_[1 << np.arange(len(coding.diseases)), self.combinations]
        flags = [
            people.band[:, None] == np.arange(len(coding.age_bands)),
            *(
                people.levels[:, [measure]] == np.r_[UNKNOWN, 1:n_levels]
                for measure, n_levels in enumerate(coding.n_levels)
            ),
            holds(people.diseases, sets),
        ]
        return np.column_stack(numbers), np.hstack(flags)

    def fit(
        self, design: sparse.csr_array, follow_up: FollowUp, start: np.ndarray | None = None
    ) -> Logistic:
        prior_sd = np.full(design.shape[1], MAIN_EFFECT_SD)
        prior_sd[0] = INTERCEPT_SD
        first_level = 2 + len(self.coding.sexes) + len(self.coding.age_bands)
        prior_sd[first_level + np.cumsum([0, *self.coding.n_levels])[:-1]] = GAP_SD
        prior_sd[len(prior_sd) - len(self.combinations) :] = COMBINATION_SD
        return fit_logistic(design, follow_up.event, follow_up.weight, prior_sd, start=start)


def terms_for(coding: Coding, training: People, combinations: np.ndarray) -> Terms:
    counts = np.bincount(training.sex[training.sex != UNKNOWN], minlength=len(coding.sexes))
    return Terms(coding, combinations, counts / max(counts.sum(), 1))
