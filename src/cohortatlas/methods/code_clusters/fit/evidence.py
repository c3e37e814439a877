"""The evidence for candidate clusters: held-out likelihood, recovery in refits, and the gap test."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortatlas.clustering.agreement import match_clusters
from cohortatlas.clustering.gaps import GapTest, has_clusters
from cohortatlas.cohort.study import Study
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.candidates import (
    MARGIN,
    candidates,
    index_candidates,
    modelled_columns,
    widened,
)
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.fit.sweep import LatentSpace
from cohortatlas.methods.code_clusters.settings import ChoiceSettings
from cohortatlas.stats.seeds import at_most, rng_for, seed_for

# A smaller k is preferred if it keeps all but this share of the best k's gain.
NEGLIGIBLE = 0.01
# A cap on that loss for each patient, since a small subtype's gain does not grow with the others'.
MAX_NEGLIGIBLE = 0.05
# A mixture is blurred if giving each patient one cluster keeps less than this share of its gain.
BLURRED = 0.5
REFINEMENT_ROWS = 15_000
GAP_ROWS, GAP_CODES = 6_000, 300
ATTEMPTS = 2


@dataclass(frozen=True)
class Likelihoods:
    """How well the candidates at each k predict validation patients."""

    of_codes: dict[int, np.ndarray]
    """Each patient's log-likelihood, by k from 1."""
    of_labels: dict[int, np.ndarray]
    """That of their codes together with their one cluster: the classification likelihood."""

    @classmethod
    def of(cls, found: dict[int, Clusters], ks: range, codes: sparse.csr_array) -> Self:
        """Score one cluster, and the candidates at each of the ks, on these patients."""
        fits = {k: found[k].log_likelihoods(codes) for k in (1, *ks) if k in found}
        return cls(fits, {k: fits[k] + np.log(found[k].assign(codes)[1]) for k in fits})

    def gain(self, k: int) -> float:
        """Return the mean rise in log-likelihood over one cluster."""
        return float(np.mean(self.of_codes[k] - self.of_codes[1]))

    def gain_of_labels(self, k: int) -> float:
        """Return the mean rise in classification log-likelihood over one cluster."""
        return float(np.mean(self.of_labels[k] - self.of_codes[1]))

    def is_blurred(self, k: int) -> bool:
        """Return whether giving each patient one cluster loses most of the mixture's gain."""
        return self.gain_of_labels(k) < BLURRED * self.gain(k)

    def predictive_k(self, allowed: list[int]) -> int:
        """Return the smallest allowed k that predicts codes about as well as the best."""
        return _smallest_good_k([1, *allowed], self.of_codes)

    def clear_k(self, allowed: list[int], most: int) -> int:
        """Return the smallest k, up to `most`, with about the best classification likelihood.

        Cutting a subtype into its milder and graver halves predicts better, but blurs labels.
        """
        return _smallest_good_k([*(k for k in allowed if k < most), most], self.of_labels)


def _smallest_good_k(ks: list[int], fits: dict[int, np.ndarray]) -> int:
    """The smallest that does about as well as the best."""
    best = fits[max(ks, key=lambda k: fits[k].mean())]
    negligible = min(NEGLIGIBLE * np.mean(best - fits[1]), MAX_NEGLIGIBLE)

    def is_as_good(k: int) -> bool:
        shortfall = best - fits[k]
        error = shortfall.std() / np.sqrt(len(shortfall))
        return shortfall.mean() <= max(error, negligible)

    return next(filter(is_as_good, ks))


@dataclass(frozen=True)
class Refits:
    """The clusters found again, from a new undersample, network, seed and bootstrap sample."""

    labellings: list[dict[int, np.ndarray]]
    """For each refit, the same patients' clusters by k."""

    @classmethod
    def of(
        cls,
        study: Study,
        representations: Representations,
        ks: range,
        settings: ChoiceSettings,
        patients: sparse.csr_array,
        purpose: str,
        indexed: bool = False,
    ) -> Self:
        """Refit the clusters at each of the ks and their neighbours, and label the patients.

        Each purpose has its own draws, so that luck in choosing k is not reported as stability.
        """
        codes, training, labellings = representations.codes(study), study.rows("train"), []
        algorithm, ks = settings.algorithm or representations.algorithm, widened(ks)
        for draw, repeat in enumerate(representations.repeats):
            seed = seed_for(study.seed, purpose, draw)
            rows = rng_for(seed, "rows").choice(training, min(len(training), REFINEMENT_ROWS))
            if indexed:
                found = index_candidates(codes[rows], ks[-1], settings.min_cluster_share)
            else:
                space = LatentSpace.of(repeat.encoder, codes[repeat.rows])
                found = candidates(
                    space, space.labellings(algorithm, ks, seed), codes[rows], settings
                )
            labellings.append({k: found.get(k, found[max(found)]).labels(patients) for k in ks})
        return cls(labellings)

    def recovery(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Return each cluster's mean overlap with its best match in a refit, at any k within MARGIN.

        This is more tolerant than Jaccard stability, and serves only to choose k. Copies of one
        patient in a bootstrap sample can take a cluster to themselves, and a real cluster then
        appears only at the next k.
        """
        best = [
            np.max([match_clusters(labels, by_k[j], k)[1] for j in by_k if abs(j - k) <= MARGIN], 0)
            for by_k in self.labellings
        ]
        return np.where(np.bincount(labels, minlength=k) > 0, np.mean(best, axis=0), np.nan)


def confirm(
    clusters: Clusters,
    training: sparse.csr_array,
    validation: sparse.csr_array,
    searched: int,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """Test for gaps; return the least p-value, and whether it is significant after the search.

    A few hundred validation patients can miss plain clusters. So a second attempt grows clusters
    afresh on half of the training patients, and holds out the other half as well.
    """
    p_values = _p_values(clusters, training, validation, rng)
    if has_clusters(p_values, ATTEMPTS * max(searched, 1)):
        return float(p_values.min()), True
    fitted, spare = np.array_split(rng.permutation(training.shape[0]), 2)
    held_out = sparse.vstack([training[spare], validation], format="csr")
    grown = _grown(training[fitted], clusters.mixture.k)
    p_values = _p_values(grown, training[fitted], held_out, rng)
    return float(p_values.min()), has_clusters(p_values, ATTEMPTS)


def _grown(codes: sparse.csr_array, k: int) -> Clusters:
    """Fit k clusters without the network, which has seen the patients who are now held out."""
    columns = modelled_columns(codes)
    code_sets = CodeSets.of(codes[:, columns])
    mixture = code_sets.one_cluster()
    while mixture.k < k:
        mixture = code_sets.fit(code_sets.with_cooccurring_codes_apart(mixture))[0]
    return Clusters(mixture, columns)


def _p_values(
    clusters: Clusters,
    training: sparse.csr_array,
    held_out: sparse.csr_array,
    rng: np.random.Generator,
) -> np.ndarray:
    parts = [
        part[at_most(GAP_ROWS, np.arange(part.shape[0]), rng)] for part in (training, held_out)
    ]
    dense = [part[:, :GAP_CODES].toarray() for part in parts]
    test = GapTest.prepare(dense[0], dense[1], np.ones(dense[0].shape[1]), rng)
    return test.p_values(clusters.labels(parts[0]), clusters.mixture.k)
