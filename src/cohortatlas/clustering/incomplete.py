"""The E step of a mixture with one shared covariance, for patients with missing values."""

import numba
import numpy as np


@numba.njit(cache=True, error_model="numpy")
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
    # Unsigned positions spare each access a check for counting from the end.
    absent, block, scratch = np.empty(d, np.uint64), np.empty((d, d)), np.empty(d)
    fills, chance = np.empty((k, d)), np.empty(k)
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
        constant = (m * np.log(2 * np.pi) - _invert(block, m, scratch)) / 2
        peak = -np.inf
        for c in range(k):
            for a in range(m):
                scratch[a] = class_pulls[c, absent[a]] - pulls[row, absent[a]]
            for a in range(m):
                fill = 0.0
                for b in range(m):
                    fill += block[a, b] * scratch[b]
                fills[c, a] = fill
                log_joint[row, c] += fill * scratch[a] / 2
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
                    part = share * fills[c, a]
                    expected[row, absent[a]] += part
                    sums[c, absent[a]] += part
                    for b in range(a + 1):
                        block[a, b] += part * fills[c, b]
        for a in range(m):
            scratch[a] = expected[row, absent[a]]
            for b in range(a + 1):
                scatter[absent[a], absent[b]] += block[a, b] - scratch[a] * scratch[b]
    for a in range(d):
        for b in range(a):
            scatter[b, a] = scatter[a, b]
    return expected, sums, scatter


@numba.njit(cache=True, error_model="numpy")
def _invert(block: np.ndarray, m: int, scratch: np.ndarray) -> float:
    """Invert the leading m rows and columns in place, and return their log determinant.

    The sweep operator keeps a matrix symmetric, so only the lower triangle is worked on.
    """
    log_determinant = 0.0
    for p in range(m):
        for a in range(m):
            scratch[a] = block[max(a, p), min(a, p)]
        log_determinant += np.log(scratch[p])
        inverse = 1 / scratch[p]
        for a in range(m):
            factor = scratch[a] * inverse
            for b in range(a + 1):
                block[a, b] -= factor * scratch[b]
        for a in range(m):
            block[max(a, p), min(a, p)] = scratch[a] * inverse
        block[p, p] = -inverse
    for a in range(m):
        for b in range(a + 1):
            block[b, a] = block[a, b] = -block[a, b]
    return log_determinant
