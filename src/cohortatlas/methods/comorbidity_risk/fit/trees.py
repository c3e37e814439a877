"""Screening measures and growing Gini trees on count tables, whatever the number of people."""

import math

import numba
import numpy as np

from cohortatlas.methods.comorbidity_risk.forest import LEAF

MAX_STEPS = 40
LONGEST_STEP = 2.0


@numba.njit(cache=True)
def screening_p(levels: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """Return (n_tables, n_measures) p-values of a trend in log-odds over each measure's levels.

    `levels` is (n_cells, n_measures), and `counts` (n_tables, n_cells, 2 or more) starts with
    people and events. The likelihood ratio is used because Wald's test fails if a level has no
    events.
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


def grow_trees(
    levels: np.ndarray, counts: np.ndarray, allowed: np.ndarray, min_leaf: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Grow a tree on each table. Return the nodes' splits and counts, the roots, and cells' leaves.

    `levels` is (n_cells, n_measures), `counts` (n_tables, n_cells, 2) and `allowed` (n_tables,
    n_measures).
    """
    most_leaves = np.clip(counts[:, :, 0].sum(axis=1) // min_leaf, 1, len(levels))
    room, width = int(2 * most_leaves.sum()), int(levels.max(initial=0)) + 1
    splits, totals, roots, leaves, used = _grow(levels, counts, allowed, min_leaf, room, width)
    return splits[:used], totals[:used], roots, leaves


@numba.njit(cache=True)
def _grow(
    levels: np.ndarray,
    counts: np.ndarray,
    allowed: np.ndarray,
    min_leaf: int,
    room: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    n_tables, n_cells = counts.shape[:2]
    splits, totals = np.zeros((room, 3), np.int64), np.zeros((room, 2))
    roots, leaves = np.empty(n_tables, np.int64), np.empty((n_tables, n_cells), np.int64)
    # A node owns a run of `cells`, which is partitioned in place as the tree grows.
    cells, runs = np.arange(n_cells), np.empty((room, 2), np.int64)
    histogram, node, used = np.empty((levels.shape[1], width, 2)), 0, 0
    for table in range(n_tables):
        roots[table], runs[used, 0], runs[used, 1] = used, 0, n_cells
        used += 1
        while node < used:
            start, stop = runs[node, 0], runs[node, 1]
            n = events = 0.0
            for cell in cells[start:stop]:
                leaves[table, cell] = node
                n += counts[table, cell, 0]
                events += counts[table, cell, 1]
            totals[node, 0], totals[node, 1] = n, events
            best, splits[node, 0] = 1e-12, LEAF
            may_split = n >= 2 * min_leaf and stop - start > 1
            if may_split:
                _tally(levels, counts[table], cells[start:stop], histogram)
            for measure in range(levels.shape[1] if may_split else 0):
                if allowed[table, measure]:
                    gain, level = _best_cut(histogram[measure], n, events, min_leaf)
                    if gain > best:
                        best, splits[node, 0], splits[node, 1] = gain, measure, level
            if splits[node, 0] != LEAF:
                middle = start
                for at in range(start, stop):
                    if levels[cells[at], splits[node, 0]] <= splits[node, 1]:
                        cells[at], cells[middle] = cells[middle], cells[at]
                        middle += 1
                runs[used, 0], runs[used, 1] = start, middle
                runs[used + 1, 0], runs[used + 1, 1] = middle, stop
                splits[node, 2] = used - node
                used += 2
            node += 1
    return splits, totals, roots, leaves, used


@numba.njit(cache=True, inline="always")
def _tally(
    levels: np.ndarray, counts: np.ndarray, cells: np.ndarray, histogram: np.ndarray
) -> None:
    """Fill (n_measures, n_levels, 2) with the people and the events of these cells."""
    histogram.fill(0)
    for cell in cells:
        n, events = counts[cell, 0], counts[cell, 1]
        for measure in range(levels.shape[1]):
            level = np.uint64(levels[cell, measure])  # unsigned indices are faster
            histogram[measure, level, 0] += n
            histogram[measure, level, 1] += events


@numba.njit(cache=True, inline="always")
def _best_cut(histogram: np.ndarray, n: float, events: float, min_leaf: int) -> tuple[float, int]:
    """Return the best fall in Gini impurity, up to a factor, and the highest level on its left."""
    best, cut, previous, left_n, left_events = 0.0, 0, 0, 0.0, 0.0
    for level in range(len(histogram)):
        if histogram[level, 0] > 0:
            if min(left_n, n - left_n) >= min_leaf:
                gain = (left_events * n - events * left_n) ** 2 / (left_n * (n - left_n) * n)
                if gain > best:
                    best, cut = gain, (previous + level) // 2
            previous = level
            left_n, left_events = left_n + histogram[level, 0], left_events + histogram[level, 1]
    return best, cut
