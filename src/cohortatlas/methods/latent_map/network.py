"""The networks that place patients on a two-dimensional map, in NumPy."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

LATENT = 2
FUNCTIONS = {"linear": lambda z: z, "relu": lambda z: np.maximum(z, 0), "sigmoid": expit}


def layer_shapes(n_features: int, hidden: list[int]) -> list[tuple[int, int]]:
    """Return (inputs + 1, outputs) for each layer of encoder and decoder; the 1 is the bias."""
    widths = [n_features, *hidden, LATENT, *reversed(hidden), n_features]
    return [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]


def layer_functions(hidden: list[int], activation: str) -> list[str]:
    """Return each layer's activation.

    The ReLU variant has a linear latent layer. Outputs, like inputs, lie between 0 and 1.
    """
    inner = [activation] * len(hidden)
    return [*inner, "linear" if activation == "relu" else "sigmoid", *inner, "sigmoid"]


def unflatten(weights: np.ndarray, shapes: list[tuple[int, int]]) -> list[np.ndarray]:
    """Split one row of weights into a matrix for each layer."""
    parts = np.split(weights, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@dataclass(frozen=True)
class Network:
    """An autoencoder's shape and weights."""

    n_features: int
    hidden: list[int]
    activation: str
    weights: np.ndarray
    """Every layer's, in one row."""

    def encode(self, points: np.ndarray) -> np.ndarray:
        """Map (n, n_features) scaled features to (n, 2) positions."""
        return self._through(points, slice(len(self.hidden) + 1))

    def decode(self, positions: np.ndarray) -> np.ndarray:
        """Reconstruct (n, n_features) scaled features from (n, 2) positions."""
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


@dataclass(frozen=True)
class Encoder:
    """A linear map plus one hidden layer. It has no decoder, since it is trained on distances."""

    hidden: np.ndarray
    """(n_features + 1, n_units); the last row is the bias."""
    output: np.ndarray
    """(n_features + n_units + 1, 2), from the features, the hidden units and the bias."""

    def encode(self, points: np.ndarray) -> np.ndarray:
        """Map (n, n_features) scaled features to (n, 2) positions."""
        units = np.tanh(row_by_row(points, self.hidden[:-1]) + self.hidden[-1])
        return row_by_row(np.hstack([points, units]), self.output[:-1]) + self.output[-1]


def row_by_row(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `rows @ matrix`, rounded alike whichever other rows there are."""
    return (np.ascontiguousarray(rows)[:, None] @ np.ascontiguousarray(matrix))[:, 0]
