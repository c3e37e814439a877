"""Corrupted patients in sparse batches, each of which feeds the whole grid of autoencoders."""

from collections.abc import Iterator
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
        Batch(given, back, *targets)
        for given, back, targets in zip(
            _blocks(columns, inputs.indptr, n_noises * edges, device),
            _blocks(rows, transposed.indptr, np.arange(len(edges)) * width, device),
            _targets(clean, edges, device),
            strict=True,
        )
    ]


def _targets(
    clean: sparse.csr_array, edges: np.ndarray, device: torch.device
) -> Iterator[tuple[torch.Tensor, Bags, Bags]]:
    """Yield each batch's `present`, `targets` and `holders`, worked out for all batches at once."""
    n_codes, firsts = clean.shape[1], np.arange(len(edges))
    batch = np.repeat(firsts[:-1], np.diff(clean.indptr[edges]))
    present, apart = np.unique(batch * n_codes + clean.indices, return_inverse=True)
    bounds = np.searchsorted(present, firsts * n_codes)
    shape = (clean.shape[0], len(present))
    by_code = sparse.csr_array((clean.data, apart, clean.indptr), shape).tocsc()
    yield from zip(
        torch.as_tensor(present % n_codes, device=device).long().split(np.diff(bounds).tolist()),
        _blocks(apart - bounds[batch], clean.indptr, edges, device),
        _blocks(by_code.indices - edges[batch], by_code.indptr, bounds, device),
        strict=True,
    )


def _blocks(
    indices: np.ndarray, indptr: np.ndarray, edges: np.ndarray, device: torch.device
) -> list[Bags]:
    columns, starts = (torch.as_tensor(a, device=device).long() for a in (indices, indptr))
    return [
        Bags(columns[indptr[first] : indptr[last]], starts[first:last] - starts[first])
        for first, last in pairwise(edges)
    ]
