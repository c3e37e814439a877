"""What a model says of itself, and the `warning` and `excluded` columns of its answers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cohortatlas.cohort import training_profile

FAR_OUTSIDE = training_profile.FAR_OUTSIDE

Answer = Literal["cluster", "risk", "class", "position"]
"""A kind of answer. Its columns are `cluster`; `risk_<outcome>`; `predicted`; or `x` and `y`."""


@dataclass(frozen=True)
class Needs:
    """The columns that a model reads from new patients' files."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Read if they are there, for instance only to warn of unusual values."""
    as_of: float | None = None
    """A forecast reads no measurement after this time."""
    age: bool = False
    """Whether it also reads the column in the role of age."""


def is_far_outside(
    values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Return whether each value lies beyond the training range by more than half that range."""
    return np.abs(values - (low + high) / 2) > high - low


def reasons(applies: dict[str, np.ndarray]) -> pd.Series:
    """Join with semicolons, for each patient, the reasons whose masks hold; missing if none do."""
    patterns, pattern_of_row = np.unique(
        sum(mask.astype(np.int64) << bit for bit, mask in enumerate(applies.values())),
        return_inverse=True,
    )
    texts = [
        "; ".join(reason for bit, reason in enumerate(applies) if pattern >> bit & 1) or None
        for pattern in patterns
    ]
    return pd.Series(pd.array(texts, "str")[pattern_of_row])
