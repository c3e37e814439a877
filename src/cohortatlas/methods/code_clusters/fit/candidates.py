"""Candidate clusters at each k: from a latent space, or defined by one index code each.

Where patients shade into one another, a mixture can predict codes well and still say little by
naming each patient's likeliest class. Groups such as "everyone with this diagnosis" may say more.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cohortatlas.methods.code_clusters.clusters import (
    NO_INDEX_CODE,
    Clusters,
    by_index_code,
)
from cohortatlas.methods.code_clusters.fit.refinement import CodeSets, refine, smallest_size
from cohortatlas.methods.code_clusters.fit.sweep import LatentSpace
from cohortatlas.methods.code_clusters.mixture import MAX_CODES, Mixture
from cohortatlas.methods.code_clusters.settings import ChoiceSettings

# Refinement borrows from neighbouring values of k, so it needs this many beyond those wanted.
MARGIN = 2
# Two codes are a lone pair if they correlate this much, and this many times more than with others.
PAIR_CORRELATION, PAIR_ISOLATION = 0.3, 3
# Two codes exclude each other if they meet this many times, and standard errors, less than by chance.
EXCLUSION_RATIO, EXCLUSION_ERRORS = 3, 4


def widened(ks: range) -> range:
    """Return the range of k with a MARGIN on each side."""
    return range(max(ks.start - MARGIN, 2), ks.stop + MARGIN)


def modelled_columns(codes: sparse.csr_array) -> np.ndarray:
    """Return the columns of the commonest codes, less the rarer of each lone pair.

    A diagnosis and its drug that go together, and with nothing else, are one fact recorded twice.
    Counted as two, they would pull patients of different subtypes into a cluster of their own.
    But a pair that excludes some other code does mark a subtype.
    """
    common = codes[:, :MAX_CODES].astype(float)
    columns, mean = np.arange(common.shape[1]), common.mean(axis=0)
    spread = np.sqrt(mean * (1 - mean)) + 1e-9
    products = (common.T @ common).toarray() / common.shape[0]
    by_chance = np.outer(mean, mean)
    r = (products - by_chance) / np.outer(spread, spread)
    np.fill_diagonal(r, 0)
    partner, runner_up = r.argmax(axis=1), np.sort(np.abs(r))[:, -2]
    is_lone = r.max(axis=1) > np.maximum(PAIR_CORRELATION, PAIR_ISOLATION * runner_up)
    is_clear = r * np.sqrt(common.shape[0]) < -EXCLUSION_ERRORS
    is_lone &= ~(is_clear & (EXCLUSION_RATIO * products < by_chance)).any(axis=1)
    return columns[~(is_lone & is_lone[partner] & (partner < columns))]


def candidates(
    space: LatentSpace,
    labellings: dict[int, np.ndarray],
    training: sparse.csr_array,
    settings: ChoiceSettings,
) -> dict[int, Clusters]:
    """Return the candidate clusters at each k from 1, starting from the latent clusters.

    `training` has natural prevalence, so small groups get their true weight.
    """
    columns = modelled_columns(training)
    modelled = training[:, columns]
    code_sets = CodeSets.of(modelled)
    everyone = code_sets.one_cluster()
    found = {1: Clusters(everyone, columns)}
    if not settings.refine:
        for k, labels in labellings.items():
            nearest = space.centres(labels)
            mixture = Mixture.from_labels(
                modelled, nearest.labels(training), everyone.sensitivity, k
            )
            found[k] = Clusters(mixture, columns, nearest)
        return found
    swept, point_of_row = space.codes[:, columns], space.cloud.point_of_row
    starts = {
        k: Mixture.from_labels(swept, labels[point_of_row], everyone.sensitivity, k)
        for k, labels in labellings.items()
    }
    refined = refine(starts, code_sets, settings.min_cluster_share)
    return found | {k: Clusters(refined[k], columns) for k in sorted(refined)}


class Trial(NamedTuple):
    """Clusters by index codes, with their mean training log-likelihood."""

    clusters: Clusters
    likelihood: float


def index_candidates(
    training: sparse.csr_array, most: int, min_share: float
) -> dict[int, Clusters]:
    """Return clusters defined by index codes, at each k from 1.

    Each k adds the code whose holders' other codes differ most, allowing for use.
    """
    columns = modelled_columns(training)
    code_sets = CodeSets.of(training[:, columns])
    codes, weights, everyone = code_sets.codes, code_sets.weights, code_sets.one_cluster()
    likelihoods, use = everyone.posterior(codes)
    smallest = smallest_size(weights.sum(), min_share)

    def tried(index_codes: np.ndarray) -> Trial:
        labels = by_index_code(codes, index_codes)
        members = np.eye(len(index_codes))[labels] * weights[:, None]
        mixture = Mixture.of(members.T @ use[:, 0], (codes.T @ members).T, everyone.sensitivity)
        clusters = Clusters(mixture, columns, index_codes=index_codes)
        if members.sum(axis=0).min() < smallest:
            return Trial(clusters, -np.inf)
        fit = mixture.labelled_log_likelihoods(codes, labels)
        return Trial(clusters, np.average(fit, weights=weights))

    found, chosen = {1: Clusters(everyone, columns)}, np.array([NO_INDEX_CODE])
    reached = np.average(likelihoods, weights=weights)
    gains = np.where(everyone.counts[0] >= smallest, np.inf, -np.inf)
    while len(chosen) < most:
        # Gains mostly shrink as clusters are added, so only the leading code's is brought up to date.
        trials: dict[int, Trial] = {}
        while (code := int(gains.argmax())) not in trials:
            trials[code] = tried(np.append(chosen, code))
            gains[code] = trials[code].likelihood - reached
        if gains[code] <= 0:
            break
        chosen, gains[code] = np.append(chosen, code), -np.inf
        found[len(chosen)], reached = trials[code]
    return found
