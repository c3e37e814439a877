"""Clinical columns on one footing, whatever their unit, skew or type."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtr

from cohortatlas.clustering.filling import normal_scores
from cohortatlas.clustering.gaps import resolution
from cohortatlas.clustering.latent_classes import Observations

MAX_LEVELS = 4
"""A number with no more values than this is a category to a latent class model."""
TAIL = 0.005
"""The share at each end of a column that may be errors, and so does not set its scale."""
MAX_STEP = 4
"""In standard deviations. A rare flag would otherwise outweigh everything else about a patient."""
MIN_SPREAD = 0.05
RELATED_P = 0.01
MIN_GRADES, LONE_ZERO = 10, 2
"""The distinct values that make a measurement, and its standard deviations from 0 to the least."""
FENCE_TAIL, FENCE_WIDTH = 0.02, 0.5
"""A fence lies this share of the range between these tails beyond them: 4.1 SD for a Gaussian."""


@dataclass(frozen=True)
class Scaling:
    """Takes logs of skewed columns, draws in outliers, standardises, and drops noise.

    Arrays have an entry for each kept column.
    """

    columns: np.ndarray
    """The kept columns' positions in the coded matrix."""
    variables: np.ndarray
    """The number of each one's variable, which a category's one-hot columns share."""
    offsets: np.ndarray
    """What is added before taking logs; NaN where none are taken."""
    limits: np.ndarray
    """Shape (2, n_columns), in the columns' own units."""
    means: np.ndarray
    scales: np.ndarray
    levels: np.ndarray
    """Shape (n_columns, MAX_LEVELS): the values that count as categories, padded with NaN."""
    least_variances: np.ndarray
    """The least that a class may vary, so that a heap of equal values is no class."""
    lone_zeros: tuple[int, ...] = ()
    """The coded columns in which 0 lies so far from every other value that it counts as missing."""
    fences: np.ndarray | None = None
    """Shape (2, n_columns). A patient's only value beyond them is a stray, and counts as missing."""

    @classmethod
    def fit(cls, matrix: np.ndarray, variables: np.ndarray) -> Self:
        """Learn from training rows, (n_patients, n_features), in which a missing value is NaN."""
        lone_zeros = tuple(number for number, own in enumerate(matrix.T) if _has_lone_zeros(own))
        matrix = _without_zeros(matrix.copy(), lone_zeros) if lone_zeros else matrix
        columns = np.flatnonzero(related_columns(matrix, variables))
        variables = variables[columns]
        values = matrix.T[columns].astype(float, copy=False).T
        fences = np.array([_fences(column[~np.isnan(column)]) for column in values.T]).T
        _blank_strays(values, fences)
        own = [_column_scale(column[~np.isnan(column)]) for column in values.T]
        offsets, limits, means, scales, levels, least = map(np.array, zip(*own, strict=True))
        is_one_hot = np.bincount(variables)[variables] > 1
        # A category's columns share one variance, and a change of category moves two of them.
        pooled = np.sqrt(np.bincount(variables, np.square(scales)))[variables]
        levels[is_one_hot] = [1, *[np.nan] * (MAX_LEVELS - 1)]
        scales = np.where(is_one_hot, pooled, scales)
        steps = np.where(np.isnan(levels[:, 0]), 0, resolution(values))
        scales = np.maximum(scales, steps * np.where(is_one_hot, np.sqrt(2), 1) / MAX_STEP)
        parts = offsets, limits.T, means, scales, levels, least
        return cls(columns, variables, *parts, lone_zeros, fences)

    @property
    def is_number(self) -> np.ndarray:
        """Return which kept columns a latent class model reads as numbers, not as categories."""
        return np.isnan(self.levels[:, 0])

    def without(self, variables: np.ndarray) -> Self:
        """Return the scaling with these variables left out."""
        return self._keeping(~np.isin(self.variables, variables))

    def _keeping(self, kept: np.ndarray) -> Self:
        names = "columns", "variables", "offsets", "means", "scales", "levels", "least_variances"
        parts = {name: getattr(self, name)[kept] for name in names}
        fences = None if self.fences is None else self.fences[:, kept]
        return replace(self, limits=self.limits[:, kept], fences=fences, **parts)

    def standardised(self, matrix: np.ndarray, blur: np.ndarray | None = None) -> np.ndarray:
        """Return the kept columns, with `blur` added in their own units. NaN stays NaN."""
        values = matrix[:, self.columns].astype(float, copy=False)
        _without_zeros(values, np.flatnonzero(np.isin(self.columns, self.lone_zeros)).tolist())
        if self.fences is not None:
            _blank_strays(values, self.fences)
        values.clip(*self.limits, out=values)
        if blur is not None:
            values += blur
        is_logged = ~np.isnan(self.offsets)
        least = (self.limits[0] + self.offsets)[is_logged] / 2
        values[:, is_logged] = np.log((values[:, is_logged] + self.offsets[is_logged]).clip(least))
        values -= self.means
        values /= self.scales
        return values

    def observations(self, matrix: np.ndarray) -> Observations:
        """Return the kept columns as a latent class model reads them."""
        column, place = np.nonzero(~np.isnan(self.levels))
        # A value between two levels goes to the nearer; a one-hot column has only the level 1.
        middles = (self.levels[:, 1:] + self.levels[:, :-1]) / 2
        edges = np.pad(np.nan_to_num(middles, nan=np.inf), [(0, 0), (1, 1)], constant_values=np.inf)
        edges[:, 0] = np.where(np.isnan(self.levels[:, 1]), 0.5, -np.inf)
        values = matrix[:, self.columns[column]]
        return Observations(
            self._keeping(self.is_number).standardised(matrix),
            (values > edges[column, place]) & (values <= edges[column, place + 1]),
            np.unique(self.variables[column], return_inverse=True)[1],
            self.least_variances[self.is_number],
        )


def _has_lone_zeros(column: np.ndarray) -> bool:
    """Whether a measurement has zeros far below its other values, as an albumin of 0 is."""
    if np.fmin.reduce(column) != 0 or np.fmax.reduce(column) == 1:
        return False
    others = column[column > 0]
    return len(np.unique(others)) >= MIN_GRADES and others.min() > LONE_ZERO * others.std()


def _without_zeros(matrix: np.ndarray, columns: Iterable[int]) -> np.ndarray:
    """Blank these columns' zeros, in place."""
    for column in columns:
        matrix[matrix[:, column] == 0, column] = np.nan
    return matrix


def _fences(values: np.ndarray) -> np.ndarray:
    """The bounds of a measurement's usual values. Scores and counts of few grades have none."""
    ordered = np.sort(values)
    cut = int(FENCE_TAIL * len(ordered))
    inner = ordered[cut : len(ordered) - cut]
    if np.count_nonzero(np.diff(inner)) < MIN_GRADES:
        return np.array([-np.inf, np.inf])
    offset, ends = _log_offset(inner), inner[[0, -1]]
    ends = ends if np.isnan(offset) else np.log(ends + offset)
    fences = ends + FENCE_WIDTH * (ends - ends[::-1])
    return fences if np.isnan(offset) else np.exp(fences) - offset


def _blank_strays(values: np.ndarray, fences: np.ndarray) -> None:
    """Blank, in place, a patient's only value beyond the fences, such as a slipped decimal point.

    A patient with several may belong to a rare class, and keeps them.
    """
    fenced = np.flatnonzero(np.isfinite(fences).any(axis=0))
    own, (low, high) = values[:, fenced], fences[:, fenced]
    is_beyond = (own < low) | (own > high)
    rows, columns = np.nonzero(is_beyond & (is_beyond.sum(axis=1, keepdims=True) == 1))
    values[rows, fenced[columns]] = np.nan


def related_columns(matrix: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """Return which columns' variables depend on any other variable; all, if fewer than two do.

    Classes that differ in several variables make those variables dependent, so the others are
    noise. One test looks for a single strong correlation and one for many weak ones, among normal
    scores and their squares.
    """
    is_known = ~np.isnan(matrix)
    scores = np.array([normal_scores(c, np.sort(c[~np.isnan(c)])) for c in matrix.T]).T
    is_graded = np.array([len(np.unique(column)) > MAX_LEVELS + 1 for column in scores.T])
    terms = np.c_[scores, (np.square(scores[:, is_graded]) - 1) * is_known[:, is_graded]]
    pairs = _known_pairs(np.c_[is_known, is_known[:, is_graded]]).clip(min=1)
    owners = np.r_[variables, variables[is_graded]]
    terms /= np.sqrt(np.square(terms).sum(axis=0) / pairs.diagonal()).clip(min=1e-6)
    is_other = owners[:, None] != owners
    z = (terms.T @ terms).astype(float) / np.sqrt(pairs)
    count = is_other.sum(axis=1).clip(min=1)
    strongest = 2 * count * ndtr(-np.abs(z * is_other).max(axis=1))
    # Satterthwaite's approximation allows for the correlations among the other columns.
    overlap = (np.square(z) - 1) / pairs
    inflation = ((is_other @ overlap) * is_other).sum(axis=1).clip(min=count) / count
    together = chdtrc(count / inflation, np.square(z * is_other).sum(axis=1) / inflation)
    is_related = np.minimum(strongest, together) * np.bincount(owners)[owners] < RELATED_P
    related = np.unique(owners[is_related])
    varies = scores.any(axis=0)
    kept = (
        np.isin(variables, related) if len(related) > 1 else np.isin(variables, variables[varies])
    )
    return kept if kept.any() else is_known.any(axis=0)


def _known_pairs(is_known: np.ndarray) -> np.ndarray:
    """Count the patients who have both of each two columns. Only incomplete ones need a product."""
    counts = is_known.sum(axis=0).astype(np.float32)
    pairs, incomplete = np.minimum.outer(counts, counts), np.flatnonzero(counts < len(is_known))
    known = is_known[:, incomplete].astype(np.float32)
    pairs[np.ix_(incomplete, incomplete)] = known.T @ known
    return pairs


def _column_scale(values: np.ndarray) -> tuple[float, np.ndarray, float, float, np.ndarray, float]:
    """The offset, limits, mean, scale, levels and least variance of a column's known values."""
    distinct, counts = np.unique(values, return_counts=True)
    levels, ends = np.full(MAX_LEVELS, np.nan), distinct[[0, -1]]
    if len(distinct) <= MAX_LEVELS:
        levels[: len(distinct)] = distinct
        return np.nan, ends, values.mean(), values.std() or 1e-9, levels, 0
    inner = np.quantile(values, [TAIL, 1 - TAIL], method="nearest")
    if inner[0] == inner[1]:
        inner = ends
    offset = _log_offset(values.clip(*inner))
    is_logged = not np.isnan(offset)
    shaped = np.log(values.clip(*inner) + offset) if is_logged else values.clip(*inner)
    scale = shaped.std()
    limits = np.array([shaped.min() - scale, shaped.max() + scale])
    limits = np.exp(limits) - offset if is_logged else limits
    step = np.median(np.diff(np.unique(shaped))) / scale
    # A Gaussian of this variance gives one step all the probability that there is to give.
    least = max(step**2 / (2 * np.pi), (counts.max() / len(values) / 2) ** 2, MIN_SPREAD**2)
    return offset, limits, shaped.mean(), scale, levels, least


def _log_offset(values: np.ndarray) -> float:
    """What to add before taking logs, or NaN if a Gaussian fits the values better without."""
    if values.min() < 0:
        return np.nan
    offset = 0.0 if values.min() > 0 else float(np.quantile(values[values > 0], 0.25))
    logs = np.log(values + offset)
    return offset if np.log(logs.std()) + logs.mean() < np.log(values.std()) else np.nan
