"""The grid as runs of training. A setting is a run stopped after some number of epochs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from cohortatlas.methods.latent_map.network import Encoder, Network, layer_shapes
from cohortatlas.stats.seeds import rng_for

# So that the GPU benchmark runs without pydantic.
if TYPE_CHECKING:
    from cohortatlas.methods.latent_map.settings import GridSettings

AUTOENCODER, ENCODER = "autoencoder", "encoder"
PAPER_FEATURES = 5
PAPER_LAYERS = [[], [5], [4], [3], [5, 4], [5, 3], [4, 3], [5, 4, 3], [4, 4, 3, 3]]
MAX_WIDENING = 3
SETTING = ["layers", "activation", "learning_rate", "batch_size", "epochs"]


@dataclass(frozen=True, order=True)
class Run:
    """One network's training, whose checkpoints are settings of the grid."""

    layers: list[int]
    activation: str
    learning_rate: float
    batch_size: int

    def first_weights(self, n_features: int, seed: int) -> np.ndarray:
        """Draw initial weights as torch.nn.Linear does, from a stream that is this run's alone."""
        rng = rng_for(seed, "weights", *asdict(self).values())
        shapes = layer_shapes(n_features, self.layers)
        layers = [rng.uniform(-1, 1, rows * units) / np.sqrt(rows - 1) for rows, units in shapes]
        return np.concatenate(layers, dtype=np.float32)


@dataclass(frozen=True)
class TrainedRun:
    """A run's weights after each of its `epochs`."""

    run: Run
    n_features: int
    epochs: list[int]
    weights: np.ndarray
    """(n_checkpoints, n_weights)"""


@dataclass(frozen=True)
class TrainedEncoder:
    """An encoder, and how much the phenotype in focus counted in its training."""

    label_weight: float
    encoder: Encoder


def default_layers(n_features: int) -> list[list[int]]:
    """Return the paper's hidden layers, widened by the square root of the number of features."""
    widening = np.clip(np.sqrt(n_features / PAPER_FEATURES), 1, MAX_WIDENING)
    return [[round(width * widening) for width in layers] for layers in PAPER_LAYERS]


def layers_text(layers: str) -> str:
    """Word the grid's `layers`, as in `hidden layers [5, 4]`."""
    return "no hidden layer" if layers == "[]" else f"hidden layers {layers}"


def runs_of(settings: "GridSettings", n_features: int, batch_size: int) -> list[Run]:
    """Return the grid's runs of one batch size, in a fixed order."""
    shapes = map(tuple, settings.layers or default_layers(n_features))
    distinct = sorted(set(product(shapes, settings.activation, settings.learning_rate)))
    return [
        Run(list(layers), activation, rate, batch_size) for layers, activation, rate in distinct
    ]


def networks(trained: list[TrainedRun]) -> Iterator[tuple[dict[str, Any], Network]]:
    """Yield each setting, as the SETTING columns of the grid's table, with its network."""
    for member in trained:
        run = member.run
        for epochs, weights in zip(member.epochs, member.weights, strict=True):
            setting = asdict(run) | {"layers": str(run.layers), "epochs": epochs}
            yield setting, Network(member.n_features, run.layers, run.activation, weights)
