"""The `warning` and `excluded` columns of a model's answers."""

import numpy as np
import pandas as pd

FAR_OUTSIDE = "far outside the training range"


def is_far_outside(
    values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Whether each value lies beyond the training range by more than half that range."""
    return np.abs(values - (low + high) / 2) > high - low


def reasons(applies: dict[str, np.ndarray]) -> pd.Series:
    """For each patient, the reasons whose masks hold, joined by semicolons; missing if none do."""
    patterns, pattern_of_row = np.unique(
        sum(mask.astype(np.int64) << bit for bit, mask in enumerate(applies.values())),
        return_inverse=True,
    )
    texts = [
        "; ".join(reason for bit, reason in enumerate(applies) if pattern >> bit & 1) or None
        for pattern in patterns
    ]
    return pd.Series(pd.array(texts, "str")[pattern_of_row])
