"""Giving a patient a cluster: by the refined mixture, or by the nearest latent centre."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.mixture import Mixture

BATCH_ROWS = 20_000
NO_INDEX_CODE = -1


def by_index_code(codes: sparse.csr_array, index_codes: np.ndarray) -> np.ndarray:
    """Return the cluster of each patient's rarest index code; columns run from the commonest."""
    held = (codes[:, index_codes].toarray() > 0) | (index_codes == NO_INDEX_CODE)
    return np.where(held, index_codes, NO_INDEX_CODE - 1).argmax(axis=1)


@dataclass(frozen=True)
class Centres:
    """The clusters' centres in a latent space."""

    encoder: Encoder
    points: np.ndarray

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        """Return each patient's nearest centre."""
        return cdist(self.encoder.encode(codes), self.points).argmin(axis=1)


@dataclass(frozen=True)
class Clusters:
    """A rule that assigns patients to clusters."""

    mixture: Mixture
    columns: np.ndarray
    """The codes that it models."""
    centres: Centres | None = None
    """If given, these assign patients, and the mixture only describes their clusters."""
    index_codes: np.ndarray | None = None
    """Only in models of format 1, where one code could define each cluster: its position in
    `columns`, or NO_INDEX_CODE for the cluster of patients with none."""

    def assign(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return each patient's cluster from 0, and its probability."""
        if self.index_codes is not None:
            return by_index_code(codes[:, self.columns], self.index_codes), np.ones(codes.shape[0])
        probabilities = self.mixture.probabilities(codes[:, self.columns])
        labels = self.centres.labels(codes) if self.centres else probabilities.argmax(axis=1)
        return labels, probabilities[np.arange(len(labels)), labels]

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        """Return each patient's cluster from 0, working in batches."""
        starts = range(0, codes.shape[0], BATCH_ROWS)
        return np.concatenate([self.assign(codes[i : i + BATCH_ROWS])[0] for i in starts])

    def log_likelihoods(self, codes: sparse.csr_array) -> np.ndarray:
        """Return the log-likelihood of each patient's codes."""
        return self.mixture.log_likelihoods(codes[:, self.columns])

    def largest_first(self, codes: sparse.csr_array) -> Self:
        """Renumber the clusters by their size among these patients."""
        sizes = np.bincount(self.labels(codes), minlength=self.mixture.k)
        order = np.argsort(-sizes, kind="stable")
        centres = self.centres and replace(self.centres, points=self.centres.points[order])
        return type(self)(self.mixture.reordered(order), self.columns, centres)


def distinct_rows(codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return one row for each different set of codes, and each row's position among those."""
    fingerprints = codes @ np.random.default_rng(0).random(codes.shape[1])
    return np.unique(fingerprints, return_index=True, return_inverse=True)[1:]
