"""Entropy gain, gain ratio, and the best way to cut one feature."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from cohortatlas.stats.counting import cross_count

MAX_CUTS = 512


def _information(mass: np.ndarray) -> np.ndarray:
    """Total mass times entropy in bits, over the last axis."""
    total = mass.sum(axis=-1)
    return (xlogy(total, total) - xlogy(mass, mass).sum(axis=-1)) / math.log(2)


def entropy_gain(yes: np.ndarray, no: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """From class counts of shape (..., n_classes) and each class's weight per patient.

    The gain is scaled by the node's mass, so that splits of different nodes can be compared.
    """
    yes, no = yes * weights, no * weights
    return _information(yes + no) - _information(yes) - _information(no)


def gain_ratio(yes: np.ndarray, no: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sides = np.stack([yes @ weights, no @ weights], axis=-1)
    return entropy_gain(yes, no, weights) / _information(sides)


def best_by_ratio(gains: np.ndarray, ratios: np.ndarray) -> int:
    """Quinlan's rule: only gains of average size or more compete, or slivers would always win."""
    return int(np.where(gains >= min(gains.mean(), gains.max()), ratios, -np.inf).argmax())


@dataclass(frozen=True)
class Division:
    """Patients at or above the cut answer yes. `yes` and `no` count each class, gaps included."""

    cut: float
    gaps_to_yes: bool
    yes: np.ndarray
    no: np.ndarray

    def p_value(self) -> float:
        """Of the G test that class and answer are independent, on unweighted patients."""
        statistic = 2 * math.log(2) * max(float(entropy_gain(self.yes, self.no, 1.0)), 0)
        return float(chdtrc(max(np.count_nonzero(self.yes + self.no) - 1, 1), statistic))


def divide(
    values: np.ndarray, classes: np.ndarray, weights: np.ndarray, cut: float
) -> Division | None:
    """None if all known values lie on one side.

    Gaps join the side where they give the higher gain or, if there are none, the larger side.
    """
    side = (values >= cut) + 2 * np.isnan(values)
    no, yes, gaps = cross_count(side, classes, 3, len(weights))
    if not yes.any() or not no.any():
        return None
    if gaps.any():
        to_yes = entropy_gain(yes + gaps, no, weights) > entropy_gain(yes, no + gaps, weights)
    else:
        to_yes = yes.sum() > no.sum()
    return Division(cut, bool(to_yes), yes + gaps * to_yes, no + gaps * ~to_yes)


def best_cut(
    values: np.ndarray, classes: np.ndarray, weights: np.ndarray, min_side: int
) -> float | None:
    """The cut of highest gain ratio that leaves `min_side` known values on each side."""
    upper, lower, yes, no = candidate_cuts(values, classes, len(weights), min_side)
    if not len(upper):
        return None
    best = best_by_ratio(entropy_gain(yes, no, weights), gain_ratio(yes, no, weights))
    return _roundest(float(lower[best]), float(upper[best]))


def candidate_cuts(
    values: np.ndarray, classes: np.ndarray, n_classes: int, min_side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each cut, the values just above and below it, and the class counts likewise."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[values[known].argsort()]
    ordered = values[order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    starts = starts[(starts >= min_side) & (starts <= len(order) - min_side)]
    if len(starts) > MAX_CUTS:
        starts = starts[np.linspace(0, len(starts) - 1, MAX_CUTS).astype(int)]
    bins = np.arange(len(starts) + 1).repeat(np.diff([0, *starts.tolist(), len(order)]))
    below = cross_count(bins, classes[order], len(starts) + 1, n_classes).cumsum(axis=0)
    return ordered[starts], ordered[starts - 1], below[-1] - below[:-1], below[:-1]


def _roundest(lower: float, upper: float) -> float:
    """A number with few digits that is above `lower` and not above `upper`."""
    for digits in range(1, 16):
        for near in ((lower + upper) / 2, upper):
            if lower < (cut := float(f"{near:.{digits}g}")) <= upper:
                return cut
    return upper
