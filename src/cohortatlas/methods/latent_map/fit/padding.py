"""Fitting networks of different shapes into one frame, so that they can be stacked.

A narrower layer is padded with zero weights. A shallower network passes its two latent units
through identity layers in the middle of the frame. Padding is never trained.
"""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from cohortatlas.methods.latent_map.fit.grid import Run
from cohortatlas.methods.latent_map.network import LATENT, layer_functions, layer_shapes, unflatten


@dataclass(frozen=True)
class Padded:
    """One network in the frame."""

    weights: np.ndarray
    own: np.ndarray
    """Where the network's own weights are among the frame's."""
    functions: list[str]


def frame_for(runs: list[Run], n_features: int) -> list[tuple[int, int]]:
    """Return the smallest layer shapes that hold every run."""
    slots = zip_longest(*(run.layers for run in runs), fillvalue=LATENT)
    return layer_shapes(n_features, [max(LATENT, *widths) for widths in slots])


def pad(run: Run, own_weights: np.ndarray, frame: list[tuple[int, int]]) -> Padded:
    """Put one network's weights into the frame."""
    shapes = layer_shapes(frame[-1][1], run.layers)
    half, spare = len(shapes) // 2, len(frame) - len(shapes)
    weights = np.zeros(sum(rows * columns for rows, columns in frame), np.float32)
    slots = unflatten(np.arange(len(weights)), frame)
    for slot in slots[half : half + spare]:
        weights[slot.diagonal()[:LATENT]] = 1
    used = zip(slots[:half] + slots[half + spare :], shapes, strict=True)
    own = np.concatenate([slot[[*range(n - 1), -1], :units].ravel() for slot, (n, units) in used])
    weights[own] = own_weights
    functions = layer_functions(run.layers, run.activation)
    return Padded(weights, own, functions[:half] + ["linear"] * spare + functions[half:])
