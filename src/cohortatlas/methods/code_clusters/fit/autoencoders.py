"""Autoencoders with ReLU layers, a sigmoid output and cross-entropy against the clean codes.

The grid is one stack. A step makes one sparse product for every network's first layer, batched
products for the further layers of each shape of network, and one update of all the weights.
Gradients are in closed form.

Most outputs are rare codes, whose predicted chances are all near zero. A step therefore works out
each rare code's chance for only a part of the batch, and scales it up. The codes that patients do
have always count in full, so the gradient is unbiased and hardly noisier.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import gcd, prod
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from torch.nn.functional import pad
from torch.optim.adam import adam

from cohortatlas.methods.code_clusters.encoder import Encoder
from cohortatlas.methods.code_clusters.fit.batches import Batch, batches, corrupt
from cohortatlas.methods.code_clusters.fit.design import Design
from cohortatlas.neural.training import BETAS, EPSILON, Stack, train
from cohortatlas.stats.seeds import rng_for

if TYPE_CHECKING:  # the GPU benchmark runs without pydantic
    from cohortatlas.methods.code_clusters.settings import NetworkSettings

MIN_IMPROVEMENT = 0.01
# A positive bias keeps a unit alive through the first large steps.
FIRST_BIAS = 0.5
# The most outputs that one batched product may give, which bounds memory.
MAX_OUTPUTS = 2**24
# Four chances as small as this logit leaves still have a product in single precision.
MAX_LOGIT = 20
# Codes below this prevalence are rare, if they are enough to repay the further products.
RARE, FEWEST_RARE = 0.01, 256
# A batch and the rare codes are each cut into this many blocks, which are then paired.
BLOCKS = 8
# An epoch's result is the mean of the weights at every so many steps, which cancels their jitter.
AVERAGE_EVERY = 4
WEIGHTS, GRADIENT, MEAN, SQUARE, AVERAGE, BEST = range(6)


@dataclass(frozen=True)
class Trained:
    """A trained autoencoder's encoder, and how its training went."""

    encoder: Encoder
    validation_loss: float
    """Cross-entropy for each patient, at the best epoch."""
    epochs: int


@dataclass(frozen=True)
class Layers:
    """Views of one row of the grid's state. Each has a first axis for the noise."""

    first: torch.Tensor
    """Shape (n_noises, n_codes, n_units): the first layers of all shapes, side by side."""
    bias: torch.Tensor
    further: list[list[torch.Tensor]]
    """Each shape's other layers, as (n_noises, n_inputs + 1, n_outputs), with the bias last."""


@dataclass(frozen=True)
class Group:
    """Unfinished networks of one shape, whose products are made together."""

    shape: int
    noises: slice
    """Neighbours in the stack, so that their weights are read and written in place."""
    units: slice
    """Their part of the first layer."""


class Grid(Stack):
    """A network for each noise and shape, of which those asked for are trained.

    Columns of codes run from the commonest.
    """

    state: torch.Tensor
    """Rows: weights, gradient, Adam's two moments, the epoch's result, and the best so far."""
    steps: torch.Tensor

    def __init__(
        self,
        designs: list[Design],
        codes: sparse.csr_array,
        validation: sparse.csr_array,
        settings: "NetworkSettings",
        seed: int,
    ) -> None:
        super().__init__()
        self.codes, self.validation, self.settings, self.seed = codes, validation, settings, seed
        n_codes = codes.shape[1]
        noises = [(design.noise, design.noise_level) for design in designs]
        widths = [tuple(design.widths(n_codes)) for design in designs]
        self.noises, self.shapes = list(dict.fromkeys(noises)), list(dict.fromkeys(widths))
        self.places = list(
            zip(map(self.noises.index, noises), map(self.shapes.index, widths), strict=True)
        )
        edges = np.cumsum([0, *(shape[1] for shape in self.shapes)]).tolist()
        self.units = [slice(*pair) for pair in pairwise(edges)]
        further = [(a + 1, b) for shape in self.shapes for a, b in pairwise(shape[1:])]
        first = [(n_codes, edges[-1]), (1, edges[-1])]
        self.sizes = [(len(self.noises), *size) for size in first + further]
        self.register_buffer("state", torch.zeros(6, sum(map(prod, self.sizes))))

        self.register_buffer("steps", torch.zeros(()))
        self.held_out: list[Batch] = []
        self.epochs, self.stalled = np.zeros((2, len(designs)), int)
        self.best_loss, self.loss_to_beat = np.full((2, len(designs)), np.inf)
        prevalence = (codes.sum(axis=0) + 0.5) / (codes.shape[0] + 1)
        n_rare = int(np.count_nonzero(prevalence < RARE)) // BLOCKS * BLOCKS
        self.n_rare = n_rare if n_rare >= FEWEST_RARE else 0
        for network, design in enumerate(designs):
            start = _first_weights(widths[network], prevalence, rng_for(seed, "weights", design))
            for part, values in zip(self.parts(network, self.layers(WEIGHTS)), start, strict=True):
                part.copy_(torch.as_tensor(values))
        self.state[BEST] = self.state[WEIGHTS]

    def layers(self, row: int) -> Layers:
        """Return one row of `state` as views."""
        flat = self.state[row].split(list(map(prod, self.sizes)))
        views = (part.view(size) for part, size in zip(flat, self.sizes, strict=True))
        return Layers(next(views), next(views), [[next(views) for _ in s[2:]] for s in self.shapes])

    def parts(self, network: int, layers: Layers) -> list[torch.Tensor]:
        """Return one network's first layer, its bias, and its further layers, as views."""
        noise, shape = self.places[network]
        first = [part[noise, :, self.units[shape]] for part in (layers.first, layers.bias)]
        return [*first, *(layer[noise] for layer in layers.further[shape])]

    def unfinished(self) -> list[int]:
        """Return the networks that have not stopped early."""
        return np.flatnonzero(self.stalled < self.settings.patience).tolist()

    def is_finished(self) -> bool:
        """Return whether every network has stopped."""
        return not self.unfinished()

    def groups(self) -> Iterator[Group]:
        """Yield the unfinished networks by shape, so that stopped ones cost no dense product."""
        is_live = np.zeros((len(self.shapes), len(self.noises)), int)
        for noise, shape in (self.places[network] for network in self.unfinished()):
            is_live[shape, noise] = 1
        most = max(1, MAX_OUTPUTS // (self.settings.batch_size * self.codes.shape[1]))
        for shape, units in enumerate(self.units):
            edges = np.flatnonzero(np.diff(is_live[shape], prepend=0, append=0))
            for start, stop in edges.reshape(-1, 2).tolist():
                for first in range(start, stop, most):
                    yield Group(shape, slice(first, min(first + most, stop)), units)

    def run_epoch(self, epoch: int) -> None:
        """Take a step of Adam on each batch, then validate."""
        size, groups = self.settings.batch_size, list(self.groups())
        clean = self.codes[rng_for(self.seed, "order", epoch).permutation(self.codes.shape[0])]
        wanted = {self.places[network][0] for network in self.unfinished()}
        noisy = [
            corrupt(clean, *noise, rng_for(self.seed, "noise", epoch, *noise))
            if position in wanted
            else sparse.csr_array(clean.shape, dtype=clean.dtype)
            for position, noise in enumerate(self.noises)
        ]
        layers, gradients = self.layers(WEIGHTS), self.layers(GRADIENT)
        self.state[GRADIENT].zero_()
        steps = batches(noisy, clean, size, self.device)
        for step, batch in enumerate(steps):
            backpropagate(layers, gradients, groups, batch, self.n_rare)
            self.update()
            if (len(steps) - 1 - step) % AVERAGE_EVERY == 0:
                self.state[AVERAGE].lerp_(self.state[WEIGHTS], 1 / (1 + step // AVERAGE_EVERY))
        self.validate(groups)

    def update(self) -> None:
        """Take a step of Adam on every weight, in one kernel."""
        weights, gradient, mean, square = self.state[:AVERAGE]
        adam(
            [weights], [gradient], [mean], [square], [], [self.steps],
            fused=True, amsgrad=False, maximize=False, weight_decay=0,
            lr=self.settings.learning_rate, beta1=BETAS[0], beta2=BETAS[1], eps=EPSILON,
        )  # fmt: skip

    def validate(self, groups: list[Group]) -> None:
        """Score the networks, keep their best weights, and count the epochs without improvement."""
        if not self.held_out:
            copies, size = [self.validation] * len(self.noises), self.settings.batch_size
            self.held_out = batches(copies, self.validation, size, self.device)
        layers, best = self.layers(AVERAGE), self.layers(BEST)
        totals = torch.stack([summed_losses(layers, groups, batch) for batch in self.held_out])
        losses = totals.sum(0).cpu().numpy() / self.validation.shape[0]
        for network in self.unfinished():
            loss = losses[self.places[network]]
            self.epochs[network] += 1
            self.stalled[network] += 1
            if loss < self.loss_to_beat[network]:
                self.stalled[network], self.loss_to_beat[network] = 0, loss * (1 - MIN_IMPROVEMENT)
            if loss < self.best_loss[network]:
                self.best_loss[network] = loss
                for kept, part in zip(
                    self.parts(network, best), self.parts(network, layers), strict=True
                ):
                    kept.copy_(part)

    def result(self, network: int, columns: np.ndarray) -> Trained:
        """Return a network's encoder at its best epoch, which reads the codes in this order."""
        first, bias, *further = (part.numpy() for part in self.parts(network, self.layers(BEST)))
        layers = [np.vstack([first[columns], bias]), *map(np.copy, further[: len(further) // 2])]
        return Trained(Encoder(layers), float(self.best_loss[network]), int(self.epochs[network]))


def _first_weights(
    widths: tuple[int, ...], prevalence: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return Xavier's weights in the order of `Grid.parts`, with outputs at the prevalence."""
    layers = [
        np.vstack([rng.uniform(-1, 1, (a, b)) * np.sqrt(6 / (a + b)), np.full(b, FIRST_BIAS)])
        for a, b in pairwise(widths)
    ]
    layers[-1][-1] = logit(prevalence)
    return [layers[0][:-1], layers[0][-1:], *layers[1:]]


def _first_activations(layers: Layers, batch: Batch) -> torch.Tensor:
    n_noises, _, n_units = layers.first.shape
    sums = batch.inputs @ layers.first.view(-1, n_units)
    return sums.view(n_noises, -1, n_units).add_(layers.bias)


def _forward(
    layers: Layers, first: torch.Tensor, group: Group
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Return a group's further layers, and their inputs with a last column of ones."""
    own = [layer[group.noises] for layer in layers.further[group.shape]]
    hidden = [pad(first[group.noises, :, group.units].relu(), (0, 1), value=1)]
    for layer in own[:-1]:
        hidden.append(pad(hidden[-1].bmm(layer).relu_(), (0, 1), value=1))
    return own, hidden


def _weights_of_targets(layer: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Return the output weights summed over each patient's codes, shaped as the layer's input."""
    present = layer.flatten(0, 1).index_select(1, batch.present)
    return (batch.targets @ present.T.contiguous()).unflatten(1, layer.shape[:2]).transpose(0, 1)


def summed_losses(layers: Layers, groups: list[Group], batch: Batch) -> torch.Tensor:
    """Return the cross-entropy against the clean codes, as (n_noises, n_shapes) sums."""
    first = _first_activations(layers, batch)
    losses = first.new_zeros(len(first), len(layers.further))
    for group in groups:
        (*_, layer), (*_, inputs) = _forward(layers, first, group)
        loss = -(inputs * _weights_of_targets(layer, batch)).sum((1, 2))
        absent = inputs.neg().bmm(layer).flatten(1).clamp_(min=-MAX_LOGIT).sigmoid_()
        # Logarithms are the slow part, so chances of absence are first multiplied in fours.
        cut = absent.shape[1] // 4 * 4
        fours = absent[:, :cut].unflatten(1, (4, cut // 4)).prod(1)
        loss -= fours.log_().sum(1) + absent[:, cut:].log().sum(1)
        losses[group.noises, group.shape] = loss
    return losses


def _through_output(
    layer: torch.Tensor, gradient: torch.Tensor, inputs: torch.Tensor, batch: Batch, n_rare: int
) -> torch.Tensor:
    """Fill in the output layer's `gradient`, and return the gradient in its inputs."""
    n_common = layer.shape[2] - n_rare
    error = -_weights_of_targets(layer, batch)
    parts = [(slice(n_common), 1), (slice(n_common, None), gcd(BLOCKS, inputs.shape[1]))]
    for codes, blocks in parts[: 1 + bool(n_rare)]:
        weights, into = (
            whole[:, :, codes].unflatten(2, (blocks, -1)).transpose(1, 2)
            for whole in (layer, gradient)
        )
        weights, rows = weights.contiguous(), inputs.unflatten(1, (blocks, -1))
        chances = (rows @ weights).sigmoid_()
        into.copy_((blocks * rows).mT @ chances)
        # This order of the factors is up to twice as fast as its transpose on a CPU.
        error.add_((weights @ chances.mT).mT.flatten(1, 2), alpha=blocks)
    held = batch.holders @ inputs.transpose(0, 1).flatten(1)
    present = batch.present.expand(held.shape[1], -1)
    gradient.flatten(0, 1).scatter_add_(1, present, held.neg_().T)
    return error


def backpropagate(
    layers: Layers, gradients: Layers, groups: list[Group], batch: Batch, n_rare: int
) -> None:
    """Fill in the gradients of the summed losses. Adam is indifferent to their scale."""
    first = _first_activations(layers, batch)
    first_error = torch.zeros_like(first)
    for group in groups:
        own, hidden = _forward(layers, first, group)
        into = [gradient[group.noises] for gradient in gradients.further[group.shape]]
        error = _through_output(own.pop(), into.pop(), hidden[-1], batch, n_rare)
        while hidden:
            error = (error * hidden.pop().sign())[:, :, :-1]
            if own:
                torch.bmm(hidden[-1].mT, error, out=into.pop())
                error = error.bmm(own.pop().mT)
        first_error[group.noises, :, group.units] = error
    gradients.first.flatten(0, 1).copy_(batch.transposed @ first_error.flatten(0, 1))
    gradients.bias.copy_(first_error.sum(1, keepdim=True))


def train_networks(
    designs: list[Design],
    codes: sparse.csr_array,
    validation: sparse.csr_array,
    settings: "NetworkSettings",
    seed: int,
) -> list[Trained]:
    """Train an autoencoder of each design, stopping early on the validation patients."""
    order = np.argsort(-codes.sum(axis=0), kind="stable")
    codes, validation = (part[:, order].sorted_indices() for part in (codes, validation))
    grid = Grid(designs, codes, validation, settings, seed)
    train(grid, settings.max_epochs)
    return [grid.result(network, np.argsort(order)) for network in range(len(designs))]
