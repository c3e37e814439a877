"""The clusters found again, from a new undersample, network, seed and bootstrap sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortatlas.clustering.agreement import match_clusters
from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.candidates import MARGIN, Space, candidates, widened
from cohortatlas.methods.code_clusters.index_codes import index_candidates
from cohortatlas.methods.code_clusters.learned import Learned
from cohortatlas.methods.code_clusters.settings import ChoiceSettings
from cohortatlas.stats.seeds import rng_for, seed_for

REFINEMENT_ROWS = 15_000


@dataclass(frozen=True)
class Refits:
    labellings: list[dict[int, np.ndarray]]
    """For each refit, the same patients' clusters by k."""

    @classmethod
    def of(
        cls,
        study: Study,
        learned: Learned,
        ks: range,
        settings: ChoiceSettings,
        patients: sparse.csr_array,
        purpose: str,
        indexed: bool = False,
    ) -> Self:
        """Each purpose has its own draws, so that luck in choosing k is not reported as stability."""
        codes, training, labellings = learned.codes(study), study.rows("train"), []
        algorithm, ks = settings.algorithm or learned.algorithm, widened(ks)
        for draw, repeat in enumerate(learned.repeats):
            seed = seed_for(study.seed, purpose, draw)
            rows = rng_for(seed, "rows").choice(training, min(len(training), REFINEMENT_ROWS))
            if indexed:
                found = index_candidates(codes[rows], ks[-1], settings.min_cluster_share)
            else:
                space = Space.of(repeat.encoder, codes[repeat.rows])
                found = candidates(
                    space, space.labellings(algorithm, ks, seed), codes[rows], settings
                )
            labellings.append({k: found.get(k, found[max(found)]).labels(patients) for k in ks})
        return cls(labellings)

    def jaccard(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Each cluster's mean overlap with its best match at any k within MARGIN.

        Copies of one patient in a bootstrap sample can take a cluster to themselves. A real cluster
        then appears only at the next k, which is no sign that it is unstable.
        """
        best = [
            np.max([match_clusters(labels, by_k[j], k)[1] for j in by_k if abs(j - k) <= MARGIN], 0)
            for by_k in self.labellings
        ]
        return np.where(np.bincount(labels, minlength=k) > 0, np.mean(best, axis=0), np.nan)
