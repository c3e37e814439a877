"""The E step of a mixture with one shared covariance, for patients with missing values."""

import numba
import numpy as np


@numba.njit(cache=True)
def integrate_out(
    is_missing: np.ndarray,
    pulls: np.ndarray,
    class_pulls: np.ndarray,
    precision: np.ndarray,
    log_joint: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correct `log_joint` (n, k) in place, from missing values set to 0 to ones integrated out.

    `pulls` and `class_pulls` are the patients' values and the class means, times the precision.
    Only the missing block of the precision is inverted, so a few missing values cost little.

    Returns:
        Each missing value's expectation (n, d), the classes' sums of those (k, d), and the sum of
        their covariances (d, d).
    """
    (n, d), k = pulls.shape, len(class_pulls)
    expected, sums, scatter = np.zeros((n, d)), np.zeros((k, d)), np.zeros((d, d))
    absent, block, fills, chance = (
        np.empty(d, np.int64),
        np.empty((d, d)),
        np.empty((k, d)),
        np.empty(k),
    )
    for row in range(n):
        m = 0
        for column in range(d):
            if is_missing[row, column]:
                absent[m] = column
                m += 1
        if m == 0:
            continue
        for a in range(m):
            for b in range(m):
                block[a, b] = precision[absent[a], absent[b]]
        constant = (m * np.log(2 * np.pi) - _invert(block, m)) / 2
        peak = -np.inf
        for c in range(k):
            for a in range(m):
                fill = 0.0
                for b in range(m):
                    fill += block[a, b] * (class_pulls[c, absent[b]] - pulls[row, absent[b]])
                fills[c, a] = fill
                log_joint[row, c] += fill * (class_pulls[c, absent[a]] - pulls[row, absent[a]]) / 2
            log_joint[row, c] += constant
            peak = max(peak, log_joint[row, c])
        total = 0.0
        for c in range(k):
            chance[c] = np.exp(log_joint[row, c] - peak)
            total += chance[c]
        for c in range(k):
            share = chance[c] / total
            if share > 1e-9:
                for a in range(m):
                    expected[row, absent[a]] += share * fills[c, a]
                    sums[c, absent[a]] += share * fills[c, a]
                    for b in range(m):
                        block[a, b] += share * fills[c, a] * fills[c, b]
        for a in range(m):
            for b in range(m):
                product = expected[row, absent[a]] * expected[row, absent[b]]
                scatter[absent[a], absent[b]] += block[a, b] - product
    return expected, sums, scatter


@numba.njit(cache=True)
def _invert(block: np.ndarray, m: int) -> float:
    """Invert the leading m rows and columns in place, and return their log determinant."""
    log_determinant = 0.0
    for p in range(m):
        pivot = block[p, p]
        log_determinant += np.log(pivot)
        block[p, p] = 1.0
        for b in range(m):
            block[p, b] /= pivot
        for a in range(m):
            if a != p:
                factor = block[a, p]
                block[a, p] = 0.0
                for b in range(m):
                    block[a, b] -= factor * block[p, b]
    return log_determinant
