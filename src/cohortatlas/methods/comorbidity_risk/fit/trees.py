"""Screening measures and growing Gini trees on count tables, whatever the number of people.

The two kernels are compiled when a first group is kept. They allocate nothing and work on single
numbers, because numba takes seconds over each kind of array expression.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import erfc

from cohortatlas.methods.comorbidity_risk.forest import LEAF

MAX_STEPS = 40
LONGEST_STEP = 2.0


def screening_p(levels: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """Return (n_tables, n_measures) p-values of a trend in log-odds over each measure's levels.

    `levels` is (n_cells, n_measures), and `counts` (n_tables, n_cells, 2 or more) starts with
    people and events. The likelihood ratio is used because Wald's test fails if a level has no
    events.
    """
    has_level = (levels[:, :, None] == np.arange(width)).reshape(len(levels), -1).astype(float)
    n, events = ((counts[:, :, column] @ has_level).reshape(-1, width) for column in (0, 1))
    gains = np.zeros(len(n))
    _compiled(_log_likelihood_gains)(n, events, gains)
    return erfc(np.sqrt(gains.clip(0))).reshape(len(counts), -1)


@cache
def _compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    return numba.njit(kernel, cache=True, error_model="numpy")


def _log_likelihood_gains(n: np.ndarray, events: np.ndarray, gains: np.ndarray) -> None:
    """Fill in each row's gain from a trend over its levels, which is fitted by Newton's method."""
    width = n.shape[1]
    for row in range(n.shape[0]):
        total = cases = 0.0
        for level in range(width):
            total, cases = total + n[row, level], cases + events[row, level]
        if cases == 0 or cases == total:
            continue
        flat = math.log(cases / (total - cases))
        intercept, slope = flat, 0.0
        for _ in range(MAX_STEPS):
            g0 = g1 = h00 = h01 = h11 = 0.0
            for level in range(width):
                risk = 1 / (1 + math.exp(-intercept - slope * level))
                expected = n[row, level] * risk
                residual, weight = events[row, level] - expected, expected * (1 - risk)
                g0, g1 = g0 + residual, g1 + residual * level
                h00, h01, h11 = h00 + weight, h01 + weight * level, h11 + weight * level * level
            determinant = h00 * h11 - h01 * h01
            if determinant <= 1e-10 * h00 * h11:
                break
            step0, step1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
            damping = max(LONGEST_STEP, abs(step0), abs(step0 + step1 * (width - 1))) / LONGEST_STEP
            intercept, slope = intercept + step0 / damping, slope + step1 / damping
            if g0 * step0 + g1 * step1 < 1e-9:
                break
        gain = total * math.log1p(math.exp(flat)) - cases * flat
        for level in range(width):
            log_odds = intercept + slope * level
            gain += events[row, level] * log_odds - n[row, level] * math.log1p(math.exp(log_odds))
        gains[row] = gain


def grow_trees(
    levels: np.ndarray, counts: np.ndarray, allowed: np.ndarray, min_leaf: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Grow a tree on each table. Return the nodes' splits and counts, the roots, and cells' leaves.

    `levels` is (n_cells, n_measures), `counts` (n_tables, n_cells, 2) and `allowed` (n_tables,
    n_measures).
    """
    most_leaves = np.clip(counts[:, :, 0].sum(axis=1) // min_leaf, 1, len(levels))
    room, width = int(2 * most_leaves.sum()), int(levels.max(initial=0)) + 1
    splits, totals = np.zeros((room, 3), np.int64), np.zeros((room, 2))
    roots, leaves = np.empty(len(counts), np.int64), np.empty(counts.shape[:2], np.int64)
    # Each cell's place in the histogram, for each measure. Unsigned indices are faster.
    places = (levels + width * np.arange(levels.shape[1])).astype(np.uint64, order="C")
    scratch = np.arange(len(levels)), np.zeros_like(totals, np.int64)
    histogram = np.zeros((levels.shape[1] * width, 2))
    given = places, np.ascontiguousarray(counts, float), allowed, min_leaf, width
    used = _compiled(_grow)(*given, splits, totals, roots, leaves, *scratch, histogram)
    return splits[:used], totals[:used], roots, leaves


def _grow(
    places: np.ndarray,
    counts: np.ndarray,
    allowed: np.ndarray,
    min_leaf: int,
    width: int,
    splits: np.ndarray,
    totals: np.ndarray,
    roots: np.ndarray,
    leaves: np.ndarray,
    cells: np.ndarray,
    runs: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Fill in the trees, and return the number of nodes.

    A node owns a run of `cells`, which is partitioned in place as the tree grows.
    """
    node, table, used, n_measures = 0, -1, 0, places.shape[1]
    while node < used or table + 1 < roots.shape[0]:
        if node == used:
            table, used = table + 1, used + 1
            roots[table], runs[node, 1] = node, cells.shape[0]
        start, stop = runs[node, 0], runs[node, 1]
        n = events = 0.0
        for at in range(start, stop):
            leaves[table, cells[at]] = node
            n, events = n + counts[table, cells[at], 0], events + counts[table, cells[at], 1]
        totals[node, 0], totals[node, 1], splits[node, 0] = n, events, LEAF
        if n >= 2 * min_leaf and stop - start > 1:
            for at in range(start, stop):
                cell = cells[at]
                own_n, own_events = counts[table, cell, 0], counts[table, cell, 1]
                for measure in range(n_measures):
                    histogram[places[cell, measure], 0] += own_n
                    histogram[places[cell, measure], 1] += own_events
            best = 1e-12
            for measure in range(n_measures):
                previous, left_n, left_events = 0, 0.0, 0.0
                for level in range(width):
                    place = measure * width + level
                    if allowed[table, measure] and histogram[place, 0] > 0:
                        if min_leaf <= left_n <= n - min_leaf:
                            # The fall in Gini impurity, up to a factor.
                            excess = left_events * n - events * left_n
                            gain = excess * excess / (left_n * (n - left_n) * n)
                            if gain > best:
                                best, splits[node, 0] = gain, measure
                                splits[node, 1] = (previous + level) // 2
                        previous, left_n = level, left_n + histogram[place, 0]
                        left_events += histogram[place, 1]
                    histogram[place, 0] = histogram[place, 1] = 0
        if splits[node, 0] != LEAF:
            middle, highest = start, splits[node, 0] * width + splits[node, 1]
            for at in range(start, stop):
                if places[cells[at], splits[node, 0]] <= highest:
                    cells[at], cells[middle] = cells[middle], cells[at]
                    middle += 1
            runs[used, 0], runs[used, 1] = start, middle
            runs[used + 1, 0], runs[used + 1, 1] = middle, stop
            splits[node, 2], used = used - node, used + 2
        node += 1
    return used
