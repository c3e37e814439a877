"""Clusters that are each defined by one code, for cohorts whose mixture has no clear borders.

Where patients shade into one another, a mixture can predict codes well and still say little by
naming each patient's likeliest class. Groups such as "everyone with this diagnosis" may say more.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cohortatlas.methods.code_clusters.candidates import modelled_columns
from cohortatlas.methods.code_clusters.clusters import NO_INDEX_CODE, Clusters, by_index_code
from cohortatlas.methods.code_clusters.mixture import Mixture
from cohortatlas.methods.code_clusters.refinement import Profiles, smallest_size


class Trial(NamedTuple):
    clusters: Clusters
    likelihood: float


def index_candidates(
    training: sparse.csr_array, most: int, min_share: float
) -> dict[int, Clusters]:
    """By k, from 1. Each adds the code whose holders' other codes differ most, allowing for use."""
    columns = modelled_columns(training)
    profiles = Profiles.of(training[:, columns])
    codes, weights, everyone = profiles.codes, profiles.weights, profiles.one_cluster()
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
