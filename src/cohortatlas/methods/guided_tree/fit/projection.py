"""Linear discriminant analysis of one node, as star coordinates."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from cohortatlas.methods.guided_tree.fit.splits import count_people
from cohortatlas.methods.guided_tree.training import MIN_PEOPLE, AxisValues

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
    values: AxisValues,
    rows: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    people: np.ndarray | None = None,
) -> Projection:
    """Fit a node's projection to its rows.

    `weights` has a patient's weight in each class, and `people` has the person of each of `rows`,
    unless rows are people. A feature that differs in only a handful of people would be noise, and
    gets no axis.
    """
    order = classes[rows].astype(np.int16).argsort(kind="stable")
    rows, people = rows[order], None if people is None else people[order]
    sizes = np.bincount(classes[rows], minlength=len(weights))
    sizes, shares = sizes[sizes > 0], weights[sizes > 0] / (sizes @ weights)
    numbers, means, centred = _centred(values, rows, shares.repeat(sizes), people)
    flags = values.flags.take(rows, axis=0)

    ends = sizes.cumsum()
    by_class = (
        _moments(centred[:, a:b], flags[a:b]) for a, b in zip(ends - sizes, ends, strict=True)
    )
    sums, products = map(np.array, zip(*by_class, strict=True))
    mean, mass = shares @ sums, (shares * sizes)[:, None]
    covariance = np.tensordot(shares, products, 1) - np.outer(mean, mean)
    class_means = (sums / sizes[:, None] - mean) * np.sqrt(mass)

    varies = _flags_that_vary(flags, sums[:, len(numbers) :].sum(axis=0), people)
    positions = np.concatenate([numbers, np.flatnonzero(values.is_flag)])
    kept = np.flatnonzero(np.concatenate([np.ones(len(numbers), bool), varies]))
    kept = kept[positions[kept].argsort()]
    covariance = covariance[kept][:, kept]
    scale = np.sqrt(covariance.diagonal())
    plane = _plane(covariance / np.outer(scale, scale), class_means[:, kept] / scale)
    centre = np.concatenate([means, mean[len(numbers) :]])
    return Projection(positions[kept], centre[kept], scale, *plane)


def _moments(centred: np.ndarray, flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of one class's features and of their products, with the flags last."""
    n_numbers, single = len(centred), flags.astype(np.float32)  # in which counts are exact
    products = np.empty((n_numbers + flags.shape[1],) * 2)
    products[:n_numbers, :n_numbers] = centred @ centred.T
    products[:n_numbers, n_numbers:] = across = centred @ flags.astype(float)
    products[n_numbers:, :n_numbers] = across.T
    products[n_numbers:, n_numbers:] = single.T @ single
    return np.concatenate([centred.sum(axis=1), products.diagonal()[n_numbers:]]), products


def _centred(
    values: AxisValues, rows: np.ndarray, share: np.ndarray, people: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features other than flags that vary, their means, and deviations (0 if missing).

    One feature at a time stays in the processor's cache, which beats whole-matrix steps.
    """
    used: list[int] = []
    centres, numbers = [], np.flatnonzero(~values.is_flag)
    centred = np.empty((len(numbers), len(rows)))
    for position in numbers.tolist():
        own = values.matrix[position].take(rows)
        if people_who_differ(own, people) >= MIN_PEOPLE:
            missing = np.isnan(own)
            known, mass = (own[~missing], share[~missing]) if missing.any() else (own, share)
            centres.append(known @ mass / mass.sum())
            np.subtract(own, centres[-1], out=centred[len(used)])[missing] = 0
            used.append(position)
    return np.array(used, int), np.array(centres), centred[: len(used)]


def _flags_that_vary(flags: np.ndarray, ones: np.ndarray, people: np.ndarray | None) -> np.ndarray:
    """Return whether enough people have each of the (n_rows, n_flags) flags, and enough lack it."""
    varies = np.minimum(ones, len(flags) - ones) >= MIN_PEOPLE
    if people is not None:
        varies[varies] = [people_who_differ(own, people) >= MIN_PEOPLE for own in flags.T[varies]]
    return varies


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
    # Discriminants lie in the span of these few vectors, so the eigenproblem is one of classes.
    span = np.linalg.solve(within, class_means.T)
    strengths, mixtures = np.linalg.eigh(class_means @ span)
    found = min(2, len(class_means) - 1, int((strengths > 1e-12).sum()))
    strongest = strengths[::-1][:found]
    vectors[:, :found] = span @ mixtures[:, ::-1][:, :found] / np.sqrt(strongest)
    separation[:found] = strongest / strengths.sum()
    vectors[:, :found] /= np.linalg.norm(vectors[:, 0])
    for column in range(found, min(2, size)):
        rest = np.eye(size) - vectors @ vectors.T
        vectors[:, column] = eigh(rest @ correlation @ rest, subset_by_index=[size - 1] * 2)[1][
            :, 0
        ]
    # Eigenvectors have no sign of their own; the longest axis points right, or up.
    return vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]]), separation
