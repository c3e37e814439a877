"""Linear discriminant analysis of one node, as star coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from cohortatlas.methods.guided_tree.fit.splits import count_people
from cohortatlas.methods.guided_tree.training import MIN_PEOPLE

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
        """Return each axis vector's length, weighting a direction by how it separates the classes."""
        return np.sqrt(np.square(self.vectors) @ self.separation)

    def points(self, matrix: np.ndarray) -> np.ndarray:
        """Project (n_features, n_patients) to (n_patients, 2). A missing value counts as the mean."""
        return np.nan_to_num((matrix[self.used].T - self.centre) / self.scale) @ self.vectors


def project(
    matrix: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    people: np.ndarray | None = None,
) -> Projection:
    """Fit a node's projection to its rows.

    `matrix` is (n_features, n_patients), `weights` has a patient's weight in each class, and
    `people` has the person of each of `rows`, unless rows are people.
    """
    classes = classes[rows]
    share = weights[classes] / weights[classes].sum()
    root_share = np.sqrt(share)
    used, centre, centred = _centred(matrix, rows, share, people)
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
    matrix: np.ndarray, rows: np.ndarray, share: np.ndarray, people: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features that vary, their means, and their deviations, which are 0 if missing.

    One feature at a time stays in the processor's cache, which beats whole-matrix steps.
    """
    used: list[int] = []
    centres = []
    centred = np.empty((len(matrix), len(rows)))
    for position, feature in enumerate(matrix):
        values = feature.take(rows)
        # An axis that rested on a handful of people would be noise.
        if people_who_differ(values, people) >= MIN_PEOPLE:
            missing = np.isnan(values)
            known, mass = (values[~missing], share[~missing]) if missing.any() else (values, share)
            centres.append(known @ mass / mass.sum())
            np.subtract(values, centres[-1], out=centred[len(used)])[missing] = 0
            used.append(position)
    return np.array(used, int), np.array(centres), centred[: len(used)]


def people_who_differ(values: np.ndarray, people: np.ndarray | None) -> int:
    """Count the people above the lowest value or those below the highest, whichever are fewer."""
    sides = values > np.fmin.reduce(values), values < np.fmax.reduce(values)
    return min(count_people(side, people) for side in sides)


def _plane(correlation: np.ndarray, class_means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two discriminants, made up if there are fewer by orthogonal principal components.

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
