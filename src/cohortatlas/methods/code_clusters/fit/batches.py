"""Corrupted patients in sparse batches, each of which feeds the whole grid of autoencoders."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import embedding_bag


def corrupt(
    codes: sparse.csr_array, noise: str, level: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Return the codes with each feature corrupted with chance level / n_codes, at most a half."""
    n_patients, n_codes = codes.shape
    chance = min(level / n_codes, 0.5)
    # Salt and pepper erases a feature and then, half the time, sets it to 1.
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
    """Some patients under every noise, with the clean codes that they should give."""

    inputs: Bags
    """Block diagonal, of shape (n_noises * n_patients, n_noises * n_codes)."""
    transposed: Bags
    present: torch.Tensor
    """The clean codes that any of the patients has."""
    targets: Bags
    """Who has which, of shape (n_patients, n_present)."""
    holders: Bags
    """Its transpose."""


def batches(
    noisy: list[sparse.csr_array], clean: sparse.csr_array, size: int, device: torch.device
) -> list[Batch]:
    """Cut the patients into batches on the device. `noisy` has a copy of them for each noise."""
    (n_patients, n_codes), n_noises = clean.shape, len(noisy)
    edges, width = np.r_[0:n_patients:size, n_patients], n_noises * n_codes
    batch_of_row = np.tile(np.arange(n_patients) // size, n_noises)
    order = np.argsort(batch_of_row, kind="stable")
    inputs = sparse.vstack(noisy, format="csr")[order]
    lengths = np.diff(inputs.indptr)
    columns = inputs.indices + np.repeat(order // n_patients * n_codes, lengths)
    # Giving each batch its own block of columns transposes them all in one step.
    apart = columns + np.repeat(batch_of_row[order] * width, lengths)
    shape = (len(order), (len(edges) - 1) * width)
    transposed = sparse.csr_array((inputs.data, apart, inputs.indptr), shape).tocsc()
    rows = (np.arange(len(order)) % (n_noises * size))[transposed.indices]
    return [
        Batch(given, back, *_targets(clean[first:last], device))
        for given, back, (first, last) in zip(
            _blocks(columns, inputs.indptr, n_noises * edges, device),
            _blocks(rows, transposed.indptr, np.arange(len(edges)) * width, device),
            pairwise(edges),
            strict=True,
        )
    ]


def _targets(clean: sparse.csr_array, device: torch.device) -> tuple[torch.Tensor, Bags, Bags]:
    present, columns = np.unique(clean.indices, return_inverse=True)
    targets = sparse.csr_array((clean.data, columns, clean.indptr), (clean.shape[0], len(present)))
    by_patient, by_code = (
        _blocks(matrix.indices, matrix.indptr, np.array([0, len(matrix.indptr) - 1]), device)[0]
        for matrix in (targets, targets.tocsc())
    )
    return torch.as_tensor(present, device=device).long(), by_patient, by_code


def _blocks(
    indices: np.ndarray, indptr: np.ndarray, edges: np.ndarray, device: torch.device
) -> list[Bags]:
    columns, starts = (torch.as_tensor(a, device=device).long() for a in (indices, indptr))
    return [
        Bags(columns[indptr[first] : indptr[last]], starts[first:last] - starts[first])
        for first, last in pairwise(edges)
    ]
