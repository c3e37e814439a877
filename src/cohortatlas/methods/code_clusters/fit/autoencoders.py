"""Autoencoders with ReLU layers, a sigmoid output and cross-entropy against the clean codes.

Inputs stay sparse and gradients are in closed form, so the output layer is the only dense work.
"""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from torch.nn.functional import embedding_bag, pad, softplus

from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.fit.design import Design
from cohortatlas.neural.training import Stack, adam_step, train
from cohortatlas.stats.seeds import rng_for

if TYPE_CHECKING:  # the GPU benchmark runs without pydantic
    from cohortatlas.methods.code_clusters.settings import NetworkSettings

MIN_IMPROVEMENT = 0.01
# A positive bias keeps a unit alive through the first large steps.
FIRST_BIAS = 0.5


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
    """Corrupted inputs, with the clean codes that they should give."""

    inputs: Bags
    """With a last column of ones, for the bias."""
    transposed: Bags
    present: torch.Tensor
    """Positions of the clean codes in the flattened (n_patients, n_codes) output."""


def batches(
    noisy: sparse.csr_array, clean: sparse.csr_array, size: int, device: torch.device
) -> list[Batch]:
    """Cut the patients into sparse batches on the device."""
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


@dataclass(frozen=True)
class Trained:
    """A trained autoencoder's encoder, and how its training went."""

    encoder: Encoder
    validation_loss: float
    """Cross-entropy for each patient, at the best epoch."""
    epochs: int


class Network(torch.nn.Module):
    """One autoencoder, with its optimiser's state."""

    state: torch.Tensor
    """Rows: weights, gradient, Adam's two moments, and the best weights so far."""

    def __init__(self, design: Design, prevalence: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__()
        widths = design.encoder_widths(len(prevalence))
        layers = [
            np.vstack([rng.uniform(-1, 1, (a, b)) * np.sqrt(6 / (a + b)), np.full(b, FIRST_BIAS)])
            for a, b in pairwise(widths + widths[-2::-1])
        ]
        layers[-1][-1] = logit(prevalence)
        weights = torch.as_tensor(np.concatenate([layer.ravel() for layer in layers])).float()
        self.register_buffer("state", torch.stack([weights, *[weights * 0] * 3, weights]))
        self.design, self.shapes = design, [layer.shape for layer in layers]
        self.steps = self.epochs = self.stalled = 0
        self.best_loss = self.loss_to_beat = np.inf

    def layers(self, row: int) -> list[torch.Tensor]:
        """Return one row of `state` as a view for each layer."""
        parts = self.state[row].split([a * b for a, b in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def run_epoch(self, epoch: list[Batch], rate: float) -> None:
        """Take a step of Adam on each batch."""
        weights, gradient, mean, square, _ = self.state
        layers, gradients = self.layers(0), self.layers(1)
        for batch in epoch:
            backpropagate(layers, gradients, batch)
            self.steps += 1
            adam_step(weights, gradient, (mean, square), rate, self.steps)

    def validate(self, validation: list[Batch]) -> None:
        """Score the network, keep its best weights, and count the epochs without improvement."""
        layers = self.layers(0)
        total = sum(summed_loss(layers, batch) for batch in validation)
        loss = float(total) / sum(len(batch.inputs.starts) for batch in validation)
        self.epochs += 1
        self.stalled += 1
        if loss < self.loss_to_beat:
            self.stalled, self.loss_to_beat = 0, loss * (1 - MIN_IMPROVEMENT)
        if loss < self.best_loss:
            self.state[4], self.best_loss = self.state[0], loss

    def result(self) -> Trained:
        """Return the encoder at its best epoch."""
        layers = [layer.numpy().copy() for layer in self.layers(4)[: len(self.shapes) // 2]]
        return Trained(Encoder(layers), self.best_loss, self.epochs)


def forward(layers: list[torch.Tensor], batch: Batch) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Return each hidden layer's activations, with a last column of ones, and the logits."""
    hidden, values = [], batch.inputs @ layers[0]
    for layer in layers[1:]:
        hidden.append(pad(values.relu_(), (0, 1), value=1.0))
        values = hidden[-1] @ layer
    return hidden, values


def summed_loss(layers: list[torch.Tensor], batch: Batch) -> torch.Tensor:
    """Return the cross-entropy against the clean codes, summed over the batch."""
    logits = forward(layers, batch)[1]
    return softplus(logits).sum() - logits.take(batch.present).sum()


def backpropagate(layers: list[torch.Tensor], gradients: list[torch.Tensor], batch: Batch) -> None:
    """Fill in the gradients of the summed loss. Adam is indifferent to their scale."""
    hidden, logits = forward(layers, batch)
    error = logits.sigmoid_()
    error.put_(batch.present, error.take(batch.present) - 1)
    for inputs, layer, gradient in zip(hidden[::-1], layers[:0:-1], gradients[:0:-1], strict=True):
        torch.mm(inputs.T, error, out=gradient)
        error = (error @ layer[:-1].T).mul_(inputs[:, :-1].sign())
    gradients[0].copy_(batch.transposed @ error)


class Grid(Stack):
    """Networks with the same noise share each epoch's corrupted batches."""

    def __init__(
        self,
        designs: list[Design],
        codes: sparse.csr_array,
        validation: sparse.csr_array,
        settings: "NetworkSettings",
        seed: int,
    ) -> None:
        super().__init__()
        prevalence = (codes.sum(axis=0) + 0.5) / (codes.shape[0] + 1)
        self.networks = [Network(d, prevalence, rng_for(seed, "weights", d)) for d in designs]
        self.on_device = torch.nn.ModuleList(self.networks)
        self.codes, self.validation, self.settings, self.seed = codes, validation, settings, seed

    def unfinished(self) -> list[Network]:
        """Return the networks that have not stopped early."""
        return [network for network in self.networks if network.stalled < self.settings.patience]

    def is_finished(self) -> bool:
        """Return whether every network has stopped."""
        return not self.unfinished()

    def run_epoch(self, epoch: int) -> None:
        """Train and validate each unfinished network for one epoch."""
        size = self.settings.batch_size
        clean = self.codes[rng_for(self.seed, "order", epoch).permutation(self.codes.shape[0])]
        validation = batches(self.validation, self.validation, size, self.device)
        by_noise = groupby(self.unfinished(), lambda n: (n.design.noise, n.design.noise_level))
        for noise, networks in by_noise:
            noisy = corrupt(clean, *noise, rng_for(self.seed, "noise", epoch, *noise))
            shared = batches(noisy, clean, size, self.device)
            for network in networks:
                network.run_epoch(shared, self.settings.learning_rate)
                network.validate(validation)


def train_networks(
    designs: list[Design],
    codes: sparse.csr_array,
    validation: sparse.csr_array,
    settings: "NetworkSettings",
    seed: int,
) -> list[Trained]:
    """Train an autoencoder of each design, stopping early on the validation patients."""
    grid = Grid(designs, codes, validation, settings, seed)
    # Rare codes' moments decay into denormal numbers, on which processors are very slow.
    torch.set_flush_denormal(True)
    train(grid, settings.max_epochs)
    torch.set_flush_denormal(False)
    return [network.result() for network in grid.networks]
