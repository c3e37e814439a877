"""Choosing the smooth model's knots and scales, from the training patients' predictors alone."""

from dataclasses import replace

import numpy as np
from scipy.stats import skew

from cohortatlas.cohort.values import is_flag
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People, PredictorCoding
from cohortatlas.methods.comorbidity_risk.smooth import Curve, SmoothTerms

OLDEST = 110
INNER_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)
"""Harrell's, for five knots."""
TAIL_SHARE, TAIL_PEOPLE = 0.001, 20
"""A measure's outer knots leave this many beyond them, so that no outlier steers its curve."""
MIN_SPACING = 0.2
"""Between knots, in standard deviations."""


def terms_for(coding: PredictorCoding, training: People, combinations: np.ndarray) -> SmoothTerms:
    """Return the smooth model's terms."""
    youngest = coding.age_bands[0]
    ends = np.array([youngest, max(OLDEST, youngest + 1)])
    curves, typical = [_curve(training.age, ends, [], is_logged=False)], []
    measures = zip(coding.measures.values(), training.values.T, training.levels.T, strict=True)
    for cuts, values, levels in measures:
        curves.append(_measure_curve(values[levels != UNKNOWN].astype(float), cuts))
        inside = (values[levels == level] for level in range(len(cuts) + 1))
        typical.append(np.array([np.median(own) if len(own) else np.nan for own in inside], float))
    counts = np.bincount(training.sex[training.sex != UNKNOWN], minlength=len(coding.sexes))
    shares = counts / counts.sum() if counts.any() else np.empty(0)
    return SmoothTerms(curves, len(coding.diseases), combinations, shares, typical)


def _measure_curve(values: np.ndarray, cuts: list[float]) -> Curve:
    if not len(values) or not np.ptp(values):
        return Curve(np.empty(0), False, np.empty((0, 1)))
    if is_flag(values):
        return Curve(np.array([0.0, 1.0]), False, np.array([[0.0], [1.0]]) - values.mean())
    tail = min(max(TAIL_SHARE, TAIL_PEOPLE / len(values)), 0.1)
    ends = _rounded(np.quantile(values, [tail, 1 - tail], method="nearest"), values)
    if ends[0] == ends[1]:
        ends = np.array([values.min(), values.max()])
    inside = values.clip(*ends)
    is_logged = ends[0] > 0 and skew(inside) > 0.5 and abs(skew(np.log(inside))) < skew(inside)
    return _curve(inside, ends, cuts, is_logged=bool(is_logged))


def _curve(values: np.ndarray, ends: np.ndarray, cuts: list[float], *, is_logged: bool) -> Curve:
    """Return splines with knots at the ends, at the measure's own cuts, and at quantiles."""
    scaled = np.log if is_logged else np.asarray
    spread, knots = scaled(values).std() or 1.0, list(ends)
    for knot in [*cuts, *_rounded(np.quantile(values, INNER_QUANTILES), values)]:
        is_inside = max(ends[0], values.min()) < knot < min(ends[1], values.max())
        if is_inside and np.abs(scaled(knots) - scaled(knot)).min() >= MIN_SPACING * spread:
            knots.append(knot)
    places = scaled(np.sort(knots)) / spread
    # The slope is a random walk, whose steps grow with the distance between knots.
    reach = np.sqrt(np.minimum(places[2:] - places[:-2], 4) / 2)
    # Each bend turns the nearer end, so that the straight line is the slope in the middle.
    side = np.where(places[1:-1] > np.median(scaled(values)) / spread, 1, -1)
    bends = np.maximum(side * (places[:, None] - places[1:-1]), 0) * reach
    curve = Curve(np.sort(knots), is_logged, np.column_stack([places, bends]))
    return replace(curve, heights=curve.heights - curve(values).mean(axis=0))


def _rounded(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Round to the digits that matter, given the spread of the values, for a printed model."""
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or values.std() or 1.0
    return knots.round(-int(np.floor(np.log10(spread / 5))))
