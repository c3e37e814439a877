"""Repeating the whole procedure without a third of the training patients, who then judge it."""

import numpy as np
from scipy import sparse

from cohortatlas.clustering.valleys import valley_p_value
from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.methods.code_clusters.clusters import Clusters
from cohortatlas.methods.code_clusters.fit.candidates import Division
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets
from cohortatlas.methods.code_clusters.fit.traits import Traits
from cohortatlas.stats.seeds import at_most

FOLDS = 3
TRAIT_ROWS = 6_000
# How thin a border must be, as a share of the density on either side.
THINNESS = 0.75


def is_left_out(study: Study, draw: int) -> np.ndarray:
    """Return which rows a refit may not see. Every FOLDS refits leave each person out once."""
    place = person_lottery(study.cohort, study.seed, f"refits {draw // FOLDS}")
    return (place * FOLDS).astype(int) == draw % FOLDS


def among(rows: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """Return the wanted rows. A small part may hold none, and is then used whole."""
    return rows[is_wanted[rows]] if is_wanted[rows].any() else rows


def judge(
    refit: Division, seen: sparse.csr_array, held_out: sparse.csr_array, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Return the p-value of a gap, and each held-out patient's gain in log-likelihood.

    All the patients have at least one code.
    """
    if refit.k == 1 or not (seen.shape[0] and held_out.shape[0]):
        return 1.0, np.zeros(held_out.shape[0])
    gap_p = _gap_p(refit.clusters, seen, held_out, rng) if refit.is_candidate else 1.0
    rows = at_most(TRAIT_ROWS, np.arange(seen.shape[0]), rng)
    return gap_p, _gains(refit, seen[rows], held_out)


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
