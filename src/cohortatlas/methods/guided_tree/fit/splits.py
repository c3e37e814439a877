"""Entropy gain, gain ratio, and the best way to cut one feature."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from cohortatlas.stats.counting import cross_count, people_in

MAX_CUTS = 512


def _information(mass: np.ndarray) -> np.ndarray:
    """Total mass times entropy in bits, over the last axis."""
    total = mass.sum(axis=-1)
    return (xlogy(total, total) - xlogy(mass, mass).sum(axis=-1)) / math.log(2)


def entropy_gain(yes: np.ndarray, no: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """Return the gain in bits, from class counts of shape (..., n_classes) and the classes' weights.

    The gain is scaled by the node's mass, so that splits of different nodes can be compared.
    """
    yes, no = yes * weights, no * weights
    whole, of_yes, of_no = _information(np.array([yes + no, yes, no]))
    return whole - of_yes - of_no


def gain_ratio(yes: np.ndarray, no: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the entropy gain divided by the entropy of the two sides' sizes."""
    sides = np.stack([yes @ weights, no @ weights], axis=-1)
    return entropy_gain(yes, no, weights) / _information(sides)


def best_by_ratio(gains: np.ndarray, ratios: np.ndarray) -> int:
    """Return the position of the best ratio among gains of at least average size.

    This is Quinlan's rule. Without it, cutting off a few patients would always win.
    """
    return int(np.where(gains >= min(gains.mean(), gains.max()), ratios, -np.inf).argmax())


@dataclass(frozen=True)
class CutCounts:
    """Patients at or above the cut answer yes. `yes` and `no` count all of each class."""

    cut: float
    missing_to_yes: bool
    yes: np.ndarray
    no: np.ndarray

    def p_value(self) -> float:
        """Test that class and answer are independent, by a G test on unweighted patients."""
        statistic = 2 * math.log(2) * max(float(entropy_gain(self.yes, self.no, 1.0)), 0)
        return float(chdtrc(max(np.count_nonzero(self.yes + self.no) - 1, 1), statistic))


def divide(
    values: np.ndarray, classes: np.ndarray, weights: np.ndarray, cut: float
) -> CutCounts | None:
    """Divide patients at a cut, or return None if all known values lie on one side.

    Missing values join the side where they gain more or, if there are none, the larger side.
    """
    side = (values >= cut) + np.uint8(2) * np.isnan(values)
    no, yes, missing = cross_count(side, classes, 3, len(weights))
    if not yes.any() or not no.any():
        return None
    if missing.any():
        to_yes = entropy_gain(yes + missing, no, weights) > entropy_gain(yes, no + missing, weights)
    else:
        to_yes = yes.sum() > no.sum()
    return CutCounts(cut, bool(to_yes), yes + missing * to_yes, no + missing * ~to_yes)


def best_cut(
    values: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    min_side: int,
    people: np.ndarray | None = None,
) -> float | None:
    """Return the cut of highest gain ratio with known values of `min_side` people on each side."""
    upper, lower, yes, no = candidate_cuts(values, classes, len(weights), min_side, people)
    if not len(upper):
        return None
    best = best_by_ratio(entropy_gain(yes, no, weights), gain_ratio(yes, no, weights))
    return _roundest(float(lower[best]), float(upper[best]))


def candidate_cuts(
    values: np.ndarray,
    classes: np.ndarray,
    n_classes: int,
    min_side: int,
    people: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each cut, the values just above and below it, and the class counts likewise."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[values[known].argsort()]
    ordered = values[order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    first = last = min_side
    if people is not None:
        first, last = (_rows_holding(min_side, people[order][::way]) for way in (1, -1))
    starts = starts[(starts >= first) & (starts <= len(order) - last)]
    if len(starts) > MAX_CUTS:
        starts = starts[np.linspace(0, len(starts) - 1, MAX_CUTS).astype(int)]
    bins = np.arange(len(starts) + 1).repeat(np.diff([0, *starts.tolist(), len(order)]))
    below = cross_count(bins, classes[order], len(starts) + 1, n_classes).cumsum(axis=0)
    return ordered[starts], ordered[starts - 1], below[-1] - below[:-1], below[:-1]


def count_people(mask: np.ndarray, people: np.ndarray | None) -> int:
    """Count the different people in the masked rows. Without `people`, each row is a person."""
    return int(np.count_nonzero(mask)) if people is None else people_in(mask, people)


def _rows_holding(wanted: int, people: np.ndarray) -> int:
    """Return how many leading rows it takes to hold so many different people."""
    return int(np.searchsorted(np.cumsum(~pd.Index(people).duplicated()), wanted)) + 1


def _roundest(lower: float, upper: float) -> float:
    """A number with few digits that is above `lower` and not above `upper`."""
    for digits in range(1, 16):
        for near in ((lower + upper) / 2, upper):
            if lower < (cut := float(f"{near:.{digits}g}")) <= upper:
                return cut
    return upper
