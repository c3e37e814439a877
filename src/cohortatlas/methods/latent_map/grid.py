"""The grid as runs of training. A setting is a run stopped after some number of epochs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from cohortatlas.methods.latent_map.network import Network, layer_shapes
from cohortatlas.stats.seeds import rng_for

if TYPE_CHECKING:  # the GPU benchmark runs without pydantic
    from cohortatlas.methods.latent_map.settings import GridSettings

PAPER_FEATURES = 5
PAPER_LAYERS = [[], [5], [4], [3], [5, 4], [5, 3], [4, 3], [5, 4, 3], [4, 4, 3, 3]]
MAX_WIDENING = 3
SETTING = ["layers", "activation", "learning_rate", "batch_size", "epochs"]


@dataclass(frozen=True, order=True)
class Run:
    layers: list[int]
    activation: str
    learning_rate: float
    batch_size: int

    def first_weights(self, n_features: int, seed: int) -> np.ndarray:
        """Drawn as torch.nn.Linear draws them, from a stream that is this run's alone."""
        rng = rng_for(seed, "weights", *asdict(self).values())
        shapes = layer_shapes(n_features, self.layers)
        layers = [rng.uniform(-1, 1, rows * units) / np.sqrt(rows - 1) for rows, units in shapes]
        return np.concatenate(layers, dtype=np.float32)


@dataclass(frozen=True)
class TrainedRun:
    run: Run
    n_features: int
    epochs: list[int]
    weights: np.ndarray
    """(n_checkpoints, n_weights)"""


def default_layers(n_features: int) -> list[list[int]]:
    """The paper's, widened slowly: all the features must still pass through two units."""
    widening = np.clip(np.sqrt(n_features / PAPER_FEATURES), 1, MAX_WIDENING)
    return [[round(width * widening) for width in layers] for layers in PAPER_LAYERS]


def layers_text(layers: str) -> str:
    return "no hidden layer" if layers == "[]" else f"hidden layers {layers}"


def runs_of(settings: "GridSettings", n_features: int, batch_size: int) -> list[Run]:
    shapes = map(tuple, settings.layers or default_layers(n_features))
    distinct = sorted(set(product(shapes, settings.activation, settings.learning_rate)))
    return [
        Run(list(layers), activation, rate, batch_size) for layers, activation, rate in distinct
    ]


def networks(trained: list[TrainedRun]) -> Iterator[tuple[dict[str, Any], Network]]:
    """Each setting, as the SETTING columns of the grid's table, with its network."""
    for member in trained:
        run = member.run
        for epochs, weights in zip(member.epochs, member.weights, strict=True):
            setting = asdict(run) | {"layers": str(run.layers), "epochs": epochs}
            yield setting, Network(member.n_features, run.layers, run.activation, weights)
