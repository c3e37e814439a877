"""The terms of the logistic model that is fitted to everyone, across the strata."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.forest import holds

BATCH_ROWS = 20_000
OLDEST = 110


@dataclass(frozen=True)
class Terms:
    """Age, its band, sex, diseases, each measure's level or absence, and disease combinations."""

    coding: PredictorCoding
    combinations: np.ndarray
    sex_shares: np.ndarray
    """Someone of unknown sex is given the training patients' mix."""

    def dense(self, people: People) -> np.ndarray:
        """Return the design matrix as an array, for a batch of people."""
        return np.hstack(self._blocks(people), dtype=float)

    def matrix(self, people: People) -> sparse.csr_array:
        """Return the design matrix in sparse form, for any number of people."""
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
