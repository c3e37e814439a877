"""From one latent space to a candidate set of clusters at each k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortatlas.clustering.validity import centres
from cohortatlas.methods.code_clusters.clusters import Centres, Clusters
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.mixture import MAX_CODES, Mixture
from cohortatlas.methods.code_clusters.refinement import Profiles, refine
from cohortatlas.methods.code_clusters.settings import ChoiceSettings
from cohortatlas.methods.code_clusters.sweep import Cloud, sweep

# Refinement borrows from neighbouring values of k, so it needs this many beyond those wanted.
MARGIN = 2
# Two codes are a lone pair if they correlate this much, and this many times more than with others.
PAIR_CORRELATION, PAIR_ISOLATION = 0.3, 3
# Two codes exclude each other if they meet this many times, and standard errors, less than by chance.
EXCLUSION_RATIO, EXCLUSION_ERRORS = 3, 4


@dataclass(frozen=True)
class Space:
    """A representation's own training patients, in its latent space."""

    encoder: Encoder
    codes: sparse.csr_array
    cloud: Cloud

    @classmethod
    def of(cls, encoder: Encoder, codes: sparse.csr_array) -> Self:
        return cls(encoder, codes, Cloud.of(encoder.encode(codes)))

    def centres(self, labels: np.ndarray) -> Centres:
        return Centres(self.encoder, centres(self.cloud.points, self.cloud.weights, labels))

    def labellings(self, algorithm: str, ks: Sequence[int], seed: int) -> dict[int, np.ndarray]:
        return {k: found for (_, k), found in sweep(self.cloud, ks, seed, [algorithm]).items()}


def widened(ks: range) -> range:
    return range(max(ks.start - MARGIN, 2), ks.stop + MARGIN)


def modelled_columns(codes: sparse.csr_array) -> np.ndarray:
    """The commonest codes, less the rarer of each lone pair.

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
    space: Space,
    labellings: dict[int, np.ndarray],
    training: sparse.csr_array,
    settings: ChoiceSettings,
) -> dict[int, Clusters]:
    """By k, from 1. `training` has natural prevalence, so small groups get their true weight."""
    columns = modelled_columns(training)
    modelled = training[:, columns]
    profiles = Profiles.of(modelled)
    everyone = profiles.one_cluster()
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
    refined = refine(starts, profiles, settings.min_cluster_share)
    return found | {k: Clusters(refined[k], columns) for k in sorted(refined)}
