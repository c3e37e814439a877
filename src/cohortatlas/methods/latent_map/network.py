"""One autoencoder with a two-dimensional latent layer, in NumPy."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

LATENT = 2
FUNCTIONS = {"linear": lambda z: z, "relu": lambda z: np.maximum(z, 0), "sigmoid": expit}


def layer_shapes(n_features: int, hidden: list[int]) -> list[tuple[int, int]]:
    """(inputs + 1, outputs) of each layer of the encoder and its mirror; the last row is the bias."""
    widths = [n_features, *hidden, LATENT, *reversed(hidden), n_features]
    return [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]


def layer_functions(hidden: list[int], activation: str) -> list[str]:
    """The ReLU variant has a linear latent layer. Outputs, like inputs, lie between 0 and 1."""
    inner = [activation] * len(hidden)
    return [*inner, "linear" if activation == "relu" else "sigmoid", *inner, "sigmoid"]


def unflatten(weights: np.ndarray, shapes: list[tuple[int, int]]) -> list[np.ndarray]:
    parts = np.split(weights, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@dataclass(frozen=True)
class Network:
    n_features: int
    hidden: list[int]
    activation: str
    weights: np.ndarray
    """Every layer's, in one row."""

    def encode(self, points: np.ndarray) -> np.ndarray:
        """(n, n_features) to (n, 2)."""
        return self._through(points, slice(len(self.hidden) + 1))

    def decode(self, positions: np.ndarray) -> np.ndarray:
        return self._through(positions, slice(len(self.hidden) + 1, None))

    def _through(self, rows: np.ndarray, part: slice) -> np.ndarray:
        layers = unflatten(self.weights.astype(float), layer_shapes(self.n_features, self.hidden))
        functions = layer_functions(self.hidden, self.activation)
        units = rows.T
        for layer, function in zip(layers[part], functions[part], strict=True):
            # Added term by term, since a matrix product's rounding depends on the batch.
            terms = (np.outer(row, unit) for row, unit in zip(layer[:-1], units, strict=True))
            units = FUNCTIONS[function](sum(terms, layer[-1][:, None]))
        return np.ascontiguousarray(units.T)
