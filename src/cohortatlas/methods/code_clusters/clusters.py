"""Giving a patient a cluster: by the refined mixture, the nearest latent centre or an index code."""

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
    """The cluster of each patient's rarest index code; columns run from the commonest."""
    held = (codes[:, index_codes].toarray() > 0) | (index_codes == NO_INDEX_CODE)
    return np.where(held, index_codes, NO_INDEX_CODE - 1).argmax(axis=1)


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
    index_codes: np.ndarray | None = None
    """Likewise: each cluster's position in `columns`, or NO_INDEX_CODE for those with none."""

    def assign(self, codes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's cluster from 0, and the probability of it."""
        if self.index_codes is not None:
            return by_index_code(codes[:, self.columns], self.index_codes), np.ones(codes.shape[0])
        probabilities = self.mixture.probabilities(codes[:, self.columns])
        labels = self.centres.labels(codes) if self.centres else probabilities.argmax(axis=1)
        return labels, probabilities[np.arange(len(labels)), labels]

    def labels(self, codes: sparse.csr_array) -> np.ndarray:
        starts = range(0, codes.shape[0], BATCH_ROWS)
        return np.concatenate([self.assign(codes[i : i + BATCH_ROWS])[0] for i in starts])

    def indexed(self) -> dict[int, int]:
        """The column of each cluster's index code, for those that have one."""
        positions = [] if self.index_codes is None else self.index_codes.tolist()
        return {c: self.columns[p] for c, p in enumerate(positions) if p != NO_INDEX_CODE}

    def log_likelihoods(self, codes: sparse.csr_array) -> np.ndarray:
        if self.index_codes is not None:
            return self.mixture.labelled_log_likelihoods(codes[:, self.columns], self.labels(codes))
        return self.mixture.log_likelihoods(codes[:, self.columns])

    def largest_first(self, codes: sparse.csr_array) -> Self:
        sizes = np.bincount(self.labels(codes), minlength=self.mixture.k)
        order = np.argsort(-sizes, kind="stable")
        centres = self.centres and replace(self.centres, points=self.centres.points[order])
        index_codes = None if self.index_codes is None else self.index_codes[order]
        return type(self)(self.mixture.reordered(order), self.columns, centres, index_codes)
