"""Corrupting sparse codes, and cutting an epoch into batches that several networks share."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import embedding_bag


def corrupt(
    codes: sparse.csr_array, noise: str, level: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Each feature is hit with chance level / n_codes. Only the ones are ever visited."""
    n_patients, n_codes = codes.shape
    chance = min(level / n_codes, 0.5)
    # A feature set by a coin is erased and then, half the time, salted.
    salted = chance / 2 if noise == "salt_and_pepper" else 0.0
    kept = codes.copy()
    kept.data *= rng.random(codes.nnz) >= (chance - salted) / (1 - salted)
    indptr = np.r_[0, rng.poisson(-np.log1p(-salted) * n_codes, n_patients).cumsum()]
    columns = rng.integers(n_codes, size=indptr[-1])
    noisy = kept + sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, indptr), codes.shape
    )
    noisy.data[:] = 1
    return noisy


@dataclass(frozen=True)
class Bags:
    """A sparse matrix of ones, as the columns of each row."""

    columns: torch.Tensor
    starts: torch.Tensor

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        return embedding_bag(self.columns, dense, self.starts, mode="sum")


@dataclass(frozen=True)
class Batch:
    inputs: Bags
    """With a last column of ones, for the bias."""
    transposed: Bags
    present: torch.Tensor
    """Positions of the clean codes in the flattened (n_patients, n_codes) output."""


def batches(
    noisy: sparse.csr_array, clean: sparse.csr_array, size: int, device: torch.device
) -> list[Batch]:
    n_patients, n_codes = clean.shape
    inputs = sparse.hstack([noisy, sparse.csr_array(np.ones((n_patients, 1)))], format="csr")
    edges = np.r_[0:n_patients:size, n_patients]
    owners = np.repeat(np.arange(n_patients), np.diff(inputs.indptr))
    # Giving each batch its own block of rows transposes them all in one step.
    cells = (owners // size * (n_codes + 1) + inputs.indices, owners % size)
    transposed = sparse.csr_array((inputs.data, cells))
    present = np.repeat(np.arange(n_patients) % size, np.diff(clean.indptr)) * n_codes
    present = torch.as_tensor(present + clean.indices, device=device)
    return list(
        map(
            Batch,
            _blocks(inputs, edges, device),
            _blocks(transposed, np.arange(len(edges)) * (n_codes + 1), device),
            present.split(np.diff(clean.indptr[edges]).tolist()),
        )
    )


def _blocks(matrix: sparse.csr_array, edges: np.ndarray, device: torch.device) -> list[Bags]:
    indptr = matrix.indptr
    columns, starts = (torch.as_tensor(a, device=device).long() for a in (matrix.indices, indptr))
    return [
        Bags(columns[indptr[first] : indptr[last]], starts[first:last] - starts[first])
        for first, last in pairwise(edges)
    ]
