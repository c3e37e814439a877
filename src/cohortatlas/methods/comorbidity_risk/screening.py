"""Univariate logistic screening on count tables."""

import math

import numba
import numpy as np

MAX_STEPS = 40
LONGEST_STEP = 2.0


@numba.njit(cache=True)
def screening_p(levels: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """(n_tables, n_measures): the p-value of a trend in the log-odds over each measure's levels.

    `levels` is (n_cells, n_measures), and `counts` (n_tables, n_cells, 2 or more) starts with people
    and events. The likelihood ratio is used because Wald's test fails if a level has no events.
    """
    p = np.empty((len(counts), levels.shape[1]))
    for table in range(len(counts)):
        histogram = np.zeros((levels.shape[1], 2, width))
        for cell in range(len(levels)):
            for measure in range(levels.shape[1]):
                histogram[measure, 0, levels[cell, measure]] += counts[table, cell, 0]
                histogram[measure, 1, levels[cell, measure]] += counts[table, cell, 1]
        for measure in range(levels.shape[1]):
            n, events = histogram[measure, 0], histogram[measure, 1]
            p[table, measure] = math.erfc(math.sqrt(_log_likelihood_gain(n, events)))
    return p


@numba.njit(cache=True)
def _log_likelihood_gain(n: np.ndarray, events: np.ndarray) -> float:
    total, total_events = n.sum(), events.sum()
    if total_events == 0 or total_events == total:
        return 0.0
    flat = math.log(total_events / (total - total_events))
    intercept, slope = flat, 0.0
    for _ in range(MAX_STEPS):
        g0 = g1 = h00 = h01 = h11 = 0.0
        for level in range(len(n)):
            risk = 1 / (1 + math.exp(-intercept - slope * level))
            residual, weight = events[level] - n[level] * risk, n[level] * risk * (1 - risk)
            g0, g1 = g0 + residual, g1 + residual * level
            h00, h01, h11 = h00 + weight, h01 + weight * level, h11 + weight * level * level
        determinant = h00 * h11 - h01 * h01
        if determinant <= 1e-10 * h00 * h11:
            break
        step0, step1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        damping = max(1.0, max(abs(step0), abs(step0 + step1 * (len(n) - 1))) / LONGEST_STEP)
        intercept, slope = intercept + step0 / damping, slope + step1 / damping
        if g0 * step0 + g1 * step1 < 1e-9:
            break
    gain = total * math.log1p(math.exp(flat)) - total_events * flat
    for level in range(len(n)):
        log_odds = intercept + slope * level
        gain += events[level] * log_odds - n[level] * math.log1p(math.exp(log_odds))
    return max(gain, 0.0)
