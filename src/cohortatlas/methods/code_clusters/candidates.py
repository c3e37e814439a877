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

# Refinement starts this far above the largest k, and merges its way down.
HEADROOM = 3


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


def ks_to_sweep(ks: range, settings: ChoiceSettings) -> range:
    return range(ks.start, ks.stop + HEADROOM * settings.refine)


def candidates(
    space: Space,
    labellings: dict[int, np.ndarray],
    training: sparse.csr_array,
    settings: ChoiceSettings,
) -> dict[int, Clusters]:
    """By k, from 1. `training` has natural prevalence, so small groups get their true weight."""
    modelled = training[:, :MAX_CODES]
    profiles = Profiles.of(modelled)
    everyone = profiles.one_cluster()
    found = {1: Clusters(everyone)}
    if not settings.refine:
        for k, labels in labellings.items():
            nearest = space.centres(labels)
            mixture = Mixture.from_labels(
                modelled, nearest.labels(training), everyone.sensitivity, k
            )
            found[k] = Clusters(mixture, nearest)
        return found
    swept, point_of_row = space.codes[:, :MAX_CODES], space.cloud.point_of_row
    starts = {
        k: Mixture.from_labels(swept, labels[point_of_row], everyone.sensitivity, k)
        for k, labels in labellings.items()
    }
    refined = refine(starts, profiles, settings.min_cluster_share)
    return found | {k: Clusters(refined[k]) for k in sorted(refined)}
