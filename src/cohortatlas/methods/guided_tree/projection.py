"""Linear discriminant analysis of one node, as star coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from cohortatlas.results.counts import SMALLEST_COUNT

SHRINKAGE = 0.1


@dataclass(frozen=True)
class Projection:
    """A patient's point is the sum of the axis vectors, each times a standardised feature."""

    used: np.ndarray
    """Positions of the features that vary in the node."""
    centre: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray
    """Shape (n_used, 2)."""
    separation: np.ndarray
    """Each direction's share of the separation of the classes; 0 for a principal component."""

    def lengths(self) -> np.ndarray:
        """Of each axis vector, counting a direction as far as it separates the classes."""
        return np.sqrt(np.square(self.vectors) @ self.separation)

    def points(self, matrix: np.ndarray) -> np.ndarray:
        """From (n_features, n_patients) to (n_patients, 2). A gap counts as the node's mean."""
        return np.nan_to_num((matrix[self.used].T - self.centre) / self.scale) @ self.vectors


def project(
    matrix: np.ndarray, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> Projection:
    """`matrix` is (n_features, n_patients); `weights` has a patient's weight in each class."""
    classes = classes[rows]
    share = weights[classes] / weights[classes].sum()
    root_share = np.sqrt(share)
    used, centre, centred = _centred(matrix, rows, share)
    centred *= root_share
    covariance = centred @ centred.T
    scale = np.sqrt(np.diag(covariance))

    mass = np.bincount(classes, share)
    present = np.flatnonzero(mass)
    members = (classes == present[:, None]) * root_share / np.sqrt(mass[present, None])
    class_means = members @ centred.T / scale
    vectors, separation = _plane(covariance / np.outer(scale, scale), class_means)
    return Projection(used, centre, scale, vectors, separation)


def _centred(
    matrix: np.ndarray, rows: np.ndarray, share: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features that vary, their means, and their deviations with gaps at 0.

    One feature at a time stays in the processor's cache, which beats whole-matrix steps.
    """
    used: list[int] = []
    centres = []
    centred = np.empty((len(matrix), len(rows)))
    for position, feature in enumerate(matrix):
        values = feature.take(rows)
        gaps = np.isnan(values)
        known, mass = (values[~gaps], share[~gaps]) if gaps.any() else (values, share)
        if len(known) and _varies(known):
            centres.append(known @ mass / mass.sum())
            np.subtract(values, centres[-1], out=centred[len(used)])[gaps] = 0
            used.append(position)
    return np.array(used, int), np.array(centres), centred[: len(used)]


def _varies(values: np.ndarray) -> bool:
    """An axis that rested on a handful of patients would be noise, and would tell of them."""
    beyond = np.count_nonzero(values > values.min()), np.count_nonzero(values < values.max())
    return int(min(beyond)) >= SMALLEST_COUNT


def _plane(correlation: np.ndarray, class_means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two discriminants or, where the classes give fewer, principal components orthogonal to them.

    `class_means` are standardised, and scaled by the root of each class's share.
    """
    size = len(correlation)
    vectors, separation = np.zeros((size, 2)), np.zeros(2)
    if not size:
        return vectors, separation
    between = class_means.T @ class_means
    within = (1 - SHRINKAGE) * (correlation - between) + SHRINKAGE * np.eye(size)
    strengths, directions = eigh(between, within)
    found = min(2, len(class_means) - 1, int((strengths > 1e-12).sum()))
    vectors[:, :found] = directions[:, ::-1][:, :found]
    separation[:found] = strengths[::-1][:found] / strengths.sum()
    vectors[:, :found] /= np.linalg.norm(vectors[:, 0])
    for column in range(found, min(2, size)):
        rest = np.eye(size) - vectors @ vectors.T
        vectors[:, column] = eigh(rest @ correlation @ rest)[1][:, -1]
    # Eigenvectors have no sign of their own; the longest axis points right, or up.
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]]), separation
