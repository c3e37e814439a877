"""Repeating the whole procedure without a third of the training patients, who then judge it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortatlas.clustering.valleys import valley_p_value
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.methods.code_clusters.clusters import Clusters, distinct_rows
from cohortatlas.methods.code_clusters.fit.candidates import Division
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets
from cohortatlas.methods.code_clusters.fit.traits import Traits
from cohortatlas.stats.seeds import at_most

FOLDS = 3
TRAIT_ROWS = 6_000
# A set of codes is taken for a copied record if it recurs this many times more than by chance,
# unless the cohort is made of no more than a few sets.
COPY_RATIO, FEW_SETS = 100, 50
# How thin a border must be, as a share of the density on either side.
THINNESS = 0.75


def is_left_out(study: Study, draw: int) -> np.ndarray:
    """Return which rows a refit may not see. Every FOLDS refits leave each person out once."""
    place = person_lottery(study.cohort, study.seed, f"refits {draw // FOLDS}")
    return (place * FOLDS).astype(int) == draw % FOLDS


@dataclass(frozen=True)
class Patients:
    """Training patients, and which of them can bear out clusters."""

    codes: sparse.csr_array
    is_coded: np.ndarray
    """Having no codes is a level of use, so only patients with some count."""
    is_judge: np.ndarray
    """Of those, the ones that do not look like copies, which any model can learn by heart."""

    @classmethod
    def of(cls, codes: sparse.csr_array, everyone: Clusters) -> Self:
        """Mark the patients, given their model as one population."""
        first, set_of_row = distinct_rows(codes)
        by_chance = codes.shape[0] * np.exp(everyone.log_likelihoods(codes[first]))
        is_copy = (np.bincount(set_of_row) - 1 > COPY_RATIO * by_chance) & (len(first) > FEW_SETS)
        is_coded = codes[:, everyone.columns].sum(axis=1) > 0
        return cls(codes, is_coded, is_coded & ~is_copy[set_of_row])

    def judge(
        self, refit: Division, left_out: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """Return the p-value of a gap, and each left-out judge's gain in log-likelihood."""
        seen, held_out = (self.codes[self.is_judge & part] for part in (~left_out, left_out))
        if refit.k == 1 or not (seen.shape[0] and held_out.shape[0]):
            return 1.0, np.zeros(held_out.shape[0])
        gap_p = _gap_p(refit.clusters, seen, held_out, rng) if refit.is_candidate else 1.0
        rows = at_most(TRAIT_ROWS, np.flatnonzero(self.is_coded & ~left_out), rng)
        return gap_p, _gains(refit, self.codes[rows], held_out)


def _gains(refit: Division, training: sparse.csr_array, held_out: sparse.csr_array) -> np.ndarray:
    """Return log-likelihoods under the classes, less those under the better single population.

    All are conditional on having a code, as the held-out patients do.
    """
    columns, classes = refit.clusters.columns, refit.clusters.mixture
    traits = Traits.fit(CodeSets.of(training[:, columns]), classes)
    nothing = sparse.csr_array((1, len(columns)), dtype=np.float32)
    of_classes, *rivals = (
        model.log_likelihoods(held_out[:, columns])
        - np.log(1e-9 - np.expm1(model.log_likelihoods(nothing).clip(max=0)))
        for model in (classes, refit.everyone.mixture, traits)
    )
    return of_classes - max(rivals, key=np.mean)


def _gap_p(
    clusters: Clusters,
    training: sparse.csr_array,
    held_out: sparse.csr_array,
    rng: np.random.Generator,
) -> float:
    """Test whether patients are scarce where a cluster's log-odds change sign.

    The log-odds move in steps, so each is blurred by the weight of the cluster's two most telling
    codes. The step between having a treated diagnosis and not having it is then no gap.
    """
    mixture, p_values = clusters.mixture, []
    chances = [mixture.probabilities(part[:, clusters.columns]) for part in (training, held_out)]
    for cluster, others in enumerate(~np.eye(mixture.k, dtype=bool)):
        own = mixture.rates[cluster]
        rest = np.average(mixture.rates[others], axis=0, weights=mixture.sizes[others] + 1e-9)
        weights = np.abs(np.log(np.expm1(own.clip(max=12)) / np.expm1(rest.clip(max=12))))
        telling = np.argsort(-np.abs(np.sqrt(own) - np.sqrt(rest)))[:2]
        depths = [
            np.log(p[:, cluster] / p[:, others].sum(axis=1))
            + weights[telling].sum() * rng.uniform(-0.5, 0.5, len(p))
            for p in chances
        ]
        p_values.append(valley_p_value(depths[0], depths[1], THINNESS))
    return min(1.0, min(p_values) * mixture.k)
