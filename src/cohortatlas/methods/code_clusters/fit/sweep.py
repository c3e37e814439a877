"""Ward's method and k-means at every number of clusters, with the paper's three indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import fastcluster
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import KMeans

from cohortatlas.clustering.validity import centres, davies_bouldin, silhouettes, spherical_bic
from cohortatlas.methods.code_clusters.clusters import Centres
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.settings import ALGORITHMS

INDICES = ("silhouette", "davies_bouldin", "bic")
Labellings = dict[tuple[str, int], np.ndarray]
"""Each distinct point's cluster, by algorithm and k."""


@dataclass(frozen=True)
class DistinctPoints:
    """Patients in a latent space, with identical ones collapsed into weights."""

    points: np.ndarray
    weights: np.ndarray
    point_of_row: np.ndarray
    first_rows: np.ndarray

    @classmethod
    def of(cls, latent: np.ndarray) -> Self:
        """Collapse identical rows."""
        points, first, inverse = np.unique(latent, axis=0, return_index=True, return_inverse=True)
        return cls(points, np.bincount(inverse), inverse, first)


def sweep(
    cloud: DistinctPoints, ks: Sequence[int], seed: int, algorithms: Sequence[str] = ALGORITHMS
) -> Labellings:
    """Cluster the points by each algorithm at each k that is no more than their number."""
    ks = [k for k in ks if k <= len(cloud.points)]
    labellings: Labellings = {}
    if ks and "ward" in algorithms:
        tree = fastcluster.linkage_vector(cloud.points[cloud.point_of_row], "ward")
        # Ranks in place of heights, so that tied merges are cut one at a time.
        tree[:, 2] = np.arange(len(tree))
        for k in ks:
            labellings["ward", k] = fcluster(tree, len(tree) - k, "distance")[cloud.first_rows]
    for k in ks if "kmeans" in algorithms else []:
        means = KMeans(k, n_init=1, random_state=seed)
        labellings["kmeans", k] = means.fit_predict(cloud.points, sample_weight=cloud.weights)
    return {key: np.unique(found, return_inverse=True)[1] for key, found in labellings.items()}


def validity(cloud: DistinctPoints, labellings: Labellings, seed: int) -> pd.DataFrame:
    """Return algorithm, k and the INDICES, for each labelling."""
    if not labellings:
        return pd.DataFrame(columns=["algorithm", "k", *INDICES])
    points, weights, stacked = cloud.points, cloud.weights, np.stack(list(labellings.values()))
    return pd.DataFrame(list(labellings), columns=["algorithm", "k"]).assign(
        silhouette=silhouettes(points, weights, stacked, np.random.default_rng(seed)),
        davies_bouldin=[davies_bouldin(points, weights, labels) for labels in stacked],
        bic=[spherical_bic(points, weights, labels) for labels in stacked],
    )


@dataclass(frozen=True)
class LatentSpace:
    """A representation's own training patients, in its latent space."""

    encoder: Encoder
    codes: sparse.csr_array
    cloud: DistinctPoints

    @classmethod
    def of(cls, encoder: Encoder, codes: sparse.csr_array) -> Self:
        """Encode the patients."""
        return cls(encoder, codes, DistinctPoints.of(encoder.encode(codes)))

    def centres(self, labels: np.ndarray) -> Centres:
        """Return the centres of the distinct points' clusters."""
        return Centres(self.encoder, centres(self.cloud.points, self.cloud.weights, labels))

    def labellings(self, algorithm: str, ks: Sequence[int], seed: int) -> dict[int, np.ndarray]:
        """Return each distinct point's cluster by one algorithm, for each k."""
        return {k: found for (_, k), found in sweep(self.cloud, ks, seed, [algorithm]).items()}
