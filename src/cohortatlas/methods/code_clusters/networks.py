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
from torch.nn.functional import pad, softplus

from cohortatlas.methods.code_clusters.design import Design
from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.noise import Batch, batches, corrupt
from cohortatlas.neural.training import Stack, adam_step, train
from cohortatlas.stats.seeds import rng_for

if TYPE_CHECKING:  # the GPU benchmark runs without pydantic
    from cohortatlas.methods.code_clusters.settings import NetworkSettings

IMPROVEMENT = 0.01
# A positive bias keeps a unit alive through the first large steps.
FIRST_BIAS = 0.5


@dataclass(frozen=True)
class Trained:
    encoder: Encoder
    validation_loss: float
    """Cross-entropy for each patient, at the best epoch."""
    epochs: int


class Network(torch.nn.Module):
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
        parts = self.state[row].split([a * b for a, b in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def learn(self, epoch: list[Batch], rate: float) -> None:
        weights, gradient, mean, square, _ = self.state
        layers, gradients = self.layers(0), self.layers(1)
        for batch in epoch:
            backpropagate(layers, gradients, batch)
            self.steps += 1
            adam_step(weights, gradient, (mean, square), rate, self.steps)

    def validate(self, validation: list[Batch]) -> None:
        layers = self.layers(0)
        total = sum(summed_loss(layers, batch) for batch in validation)
        loss = float(total) / sum(len(batch.inputs.starts) for batch in validation)
        self.epochs += 1
        self.stalled += 1
        if loss < self.loss_to_beat:
            self.stalled, self.loss_to_beat = 0, loss * (1 - IMPROVEMENT)
        if loss < self.best_loss:
            self.state[4], self.best_loss = self.state[0], loss

    def result(self) -> Trained:
        layers = [layer.numpy().copy() for layer in self.layers(4)[: len(self.shapes) // 2]]
        return Trained(Encoder(layers), self.best_loss, self.epochs)


def forward(layers: list[torch.Tensor], batch: Batch) -> tuple[list[torch.Tensor], torch.Tensor]:
    """Each hidden layer's activations, with a last column of ones, and the output's logits."""
    hidden, values = [], batch.inputs @ layers[0]
    for layer in layers[1:]:
        hidden.append(pad(values.relu_(), (0, 1), value=1.0))
        values = hidden[-1] @ layer
    return hidden, values


def summed_loss(layers: list[torch.Tensor], batch: Batch) -> torch.Tensor:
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

    def learning(self) -> list[Network]:
        return [network for network in self.networks if network.stalled < self.settings.patience]

    def is_finished(self) -> bool:
        return not self.learning()

    def run_epoch(self, epoch: int) -> None:
        size = self.settings.batch_size
        clean = self.codes[rng_for(self.seed, "order", epoch).permutation(self.codes.shape[0])]
        validation = batches(self.validation, self.validation, size, self.device)
        by_noise = groupby(self.learning(), lambda n: (n.design.noise, n.design.noise_level))
        for noise, networks in by_noise:
            noisy = corrupt(clean, *noise, rng_for(self.seed, "noise", epoch, *noise))
            shared = batches(noisy, clean, size, self.device)
            for network in networks:
                network.learn(shared, self.settings.learning_rate)
                network.validate(validation)


def train_networks(
    designs: list[Design],
    codes: sparse.csr_array,
    validation: sparse.csr_array,
    settings: "NetworkSettings",
    seed: int,
) -> list[Trained]:
    grid = Grid(designs, codes, validation, settings, seed)
    # Rare codes' moments decay into denormal numbers, on which processors are very slow.
    torch.set_flush_denormal(True)
    train(grid, settings.max_epochs)
    torch.set_flush_denormal(False)
    return [network.result() for network in grid.networks]
