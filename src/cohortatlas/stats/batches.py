"""Working through many patients in bounded memory."""

import numpy as np


def in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Consecutive parts of at most `size` rows. No rows give one empty part."""
    return np.split(rows, range(size, len(rows), size))
