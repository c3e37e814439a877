"""Whether patients are scarce around 0 on one scale: their signed distance from a border."""

import numpy as np
from scipy.special import bdtr, xlogy


def valley_p_value(training: np.ndarray, held_out: np.ndarray, thinness: float) -> float:
    """Fix the three most telling windows on training depths, and test the held-out counts."""
    outside, inside = np.sort(-training[training <= 0]), np.sort(training[training > 0])
    smaller = min(len(outside), len(inside))
    if smaller < 5:
        return 1.0
    edges = np.unique(np.concatenate([-_edges(outside, smaller), _edges(inside, smaller)]))
    starts, ends = (edges[positions] for positions in np.triu_indices(len(edges), 1))

    def counts(depths: np.ndarray) -> np.ndarray:
        ordered = np.sort(depths)
        return np.searchsorted(ordered, ends) - np.searchsorted(ordered, starts)

    seen, widths = counts(training), ends - starts
    # A border window that held more could reach across a neighbour, to somebody else's gap.
    borders = np.flatnonzero((starts <= 0) & (ends > 0) & (seen <= 0.5 * smaller))
    if not len(borders):
        return 1.0
    chance = 1 / (1 + widths / (thinness * widths[borders, None]))
    evidence = _deviance(seen[borders, None] + 1, seen, chance)
    before = np.where(ends <= starts[borders, None], evidence, -1)
    after = np.where(starts >= ends[borders, None], evidence, -1)
    best = np.minimum(before.max(axis=1), after.max(axis=1)).argmax()
    if min(before[best].max(), after[best].max()) <= 0:
        return 1.0
    sides = [before[best].argmax(), after[best].argmax()]
    found = counts(held_out)
    in_border = found[borders[best]]
    return float(bdtr(in_border, in_border + found[sides], chance[best, sides]).max())


def _edges(depths: np.ndarray, smaller: int) -> np.ndarray:
    """Candidate window edges on one side of the border, closer together near it."""
    near = smaller * np.array([0.005, 0.02, 0.05, 0.1, 0.17, 0.25, 0.45, 0.7, 0.9])
    far = len(depths) * np.array([0.25, 0.5, 0.75, 0.95])
    return depths[np.concatenate([near, far]).astype(int)].astype(float)


def _deviance(border: np.ndarray, side: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The binomial evidence that the border holds less than its share; 0 if it does not."""
    expected = (border + side) * chance
    evidence = xlogy(border, border / expected) + xlogy(side, side / (border + side - expected))
    return np.where(border < expected, evidence, 0)
