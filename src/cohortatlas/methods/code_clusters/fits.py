"""How well the candidates at each k predict validation patients, and the k that follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortatlas.methods.code_clusters.clusters import Clusters

# A smaller k is preferred if it keeps all but this share of the best k's gain.
NEGLIGIBLE = 0.01
# But never more than this for each patient: a small subtype's gain does not grow with the others'.
MOST_NEGLECTED = 0.05
# A mixture is blurred if giving each patient one cluster keeps less than this share of its gain.
BLURRED = 0.5


@dataclass(frozen=True)
class Fits:
    of_codes: dict[int, np.ndarray]
    """Each patient's log-likelihood, by k from 1."""
    of_labels: dict[int, np.ndarray]
    """That of their codes together with their one cluster: the classification likelihood."""

    @classmethod
    def of(cls, found: dict[int, Clusters], ks: range, codes: sparse.csr_array) -> Self:
        fits = {k: found[k].log_likelihoods(codes) for k in (1, *ks) if k in found}
        return cls(fits, {k: fits[k] + np.log(found[k].assign(codes)[1]) for k in fits})

    def gain(self, k: int) -> float:
        return float(np.mean(self.of_codes[k] - self.of_codes[1]))

    def gain_of_labels(self, k: int) -> float:
        return float(np.mean(self.of_labels[k] - self.of_codes[1]))

    def is_blurred(self, k: int) -> bool:
        return self.gain_of_labels(k) < BLURRED * self.gain(k)

    def predictive_k(self, allowed: list[int]) -> int:
        return _smallest_good_k([1, *allowed], self.of_codes)

    def clear_k(self, allowed: list[int], most: int) -> int:
        """Cutting a subtype into its milder and graver halves predicts better, but blurs labels."""
        return _smallest_good_k([*(k for k in allowed if k < most), most], self.of_labels)


def _smallest_good_k(ks: list[int], fits: dict[int, np.ndarray]) -> int:
    """The smallest that does about as well as the best."""
    best = fits[max(ks, key=lambda k: fits[k].mean())]
    negligible = min(NEGLIGIBLE * np.mean(best - fits[1]), MOST_NEGLECTED)

    def is_as_good(k: int) -> bool:
        shortfall = best - fits[k]
        error = shortfall.std() / np.sqrt(len(shortfall))
        return shortfall.mean() <= max(error, negligible)

    return next(filter(is_as_good, ks))
