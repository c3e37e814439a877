"""Two ways to give a patient a cluster: by the refined mixture, or by the nearest latent centre."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.mixture import Mixture

BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Centres:
    encoder: Encoder
    points: np.ndarray

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        return cdist(self.encoder.encode(codes), self.points).argmin(axis=1)


@dataclass(frozen=True)
class Clusters:
    mixture: Mixture
    columns: np.ndarray
    """The codes that it models."""
    centres: Centres | None = None
    """If given, these assign patients, and the mixture only describes their clusters."""

    def assign(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's cluster from 0, and the mixture's probability of it."""
        probabilities = self.mixture.probabilities(codes[:, self.columns])
        labels = self.centres.labels(codes) if self.centres else probabilities.argmax(axis=1)
        return labels, probabilities[np.arange(len(labels)), labels]

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        starts = range(0, codes.shape[0], BATCH_ROWS)
        return np.concatenate([self.assign(codes[i : i + BATCH_ROWS])[0] for i in starts])

    def log_likelihoods(self, codes: sparse.csr_array) -> np.ndarray:
        return self.mixture.log_likelihoods(codes[:, self.columns])

    def largest_first(self, codes: sparse.csr_array) -> Self:
        sizes = np.bincount(self.labels(codes), minlength=self.mixture.k)
        order = np.argsort(-sizes, kind="stable")
        centres = self.centres and replace(self.centres, points=self.centres.points[order])
        return replace(self, mixture=self.mixture.reordered(order), centres=centres)
