"""What makes a count too small to publish, and how counts are rounded."""

import numpy as np
from numpy.typing import ArrayLike

SMALLEST_COUNT = 11
STEP = SMALLEST_COUNT - 1


def is_small(counts: ArrayLike) -> np.ndarray:
    counts = np.asarray(counts, float)
    return (counts > 0) & (counts < SMALLEST_COUNT)


def fewest(counts: ArrayLike) -> int:
    """The smallest count above none; 0 if there is no such count."""
    return int(min((count for count in np.ravel(counts) if count > 0), default=0))


def nearest_ten(counts: ArrayLike) -> np.ndarray:
    return np.round(np.divide(counts, STEP)) * STEP


def next_ten(counts: np.ndarray) -> np.ndarray:
    """Rounded up, with 0 to 10 alike."""
    return np.maximum(np.ceil(counts / STEP), 1) * STEP
