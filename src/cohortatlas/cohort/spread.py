"""The range of a column in training, and how far beyond it a new value lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_LEAST_FACTOR, _NARROW, _SIGNED_RANGES = 5, 3, 20
OLDEST = 120
_ROUNDING = 1e-5
"""A value that was shown to six digits is still the one that training saw."""


@dataclass(frozen=True)
class Spread:
    """A column's values."""

    low: float
    usual_low: float
    """With `usual_high`, it bounds the middle 95%."""
    usual_high: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Describe the known values."""
        return cls(*np.nanquantile(values, [0, 0.025, 0.975, 1]).tolist())

    def is_outside(self, values: np.ndarray | float) -> np.ndarray:
        """Return whether each value lies beyond all of these."""
        floor = self.low - _ROUNDING * abs(self.low)
        ceiling = self.high + _ROUNDING * abs(self.high)
        return np.asarray((values < floor) | (values > ceiling))

    def is_far_outside(self, values: np.ndarray | float) -> np.ndarray:
        """Return whether each value lies beyond these by half their range, or below half the least."""
        half = (self.high - self.low) / 2
        # Another unit multiplies values, which a wide range would hide at its low end.
        floor = self.low / 2 if self.low >= 0 else self.low - half
        return np.asarray((values < floor) | (values > self.high + (half or 1)))

    def possible(self, *, is_age: bool = False) -> tuple[float, float]:
        """Return the least and the greatest value that anyone could have, however ill.

        Only a sign, a yes/no and an age settle that exactly.
        """
        if (self.low, self.high) == (0, 1) and not is_age:
            return 0, 1
        return 0 if self.low >= 0 else -np.inf, max(OLDEST, self.high) if is_age else np.inf

    def is_absurd(self, values: np.ndarray | float) -> np.ndarray:
        """Return whether each value lies further out than illness could take it.

        A quantity that varies many-fold in training may go much further, and one that is held
        within narrow bounds may not. Only the latter cannot fall to 0.
        """
        floor, ceiling = -np.inf, np.inf
        if self.low < min(self.high, 0):
            reach = _SIGNED_RANGES * (self.high - self.low)
            floor, ceiling = self.low - reach, self.high + reach
        elif 0 < self.low < self.high:
            factor = max(_LEAST_FACTOR, min(self.high / self.low, 1e6) ** 3)
            # A count or a grade that starts at 1 may well be 0.
            is_narrow = self.usual_high < _NARROW * self.usual_low and self.low != 1
            floor, ceiling = self.low / factor if is_narrow else floor, self.high * factor
        return np.asarray((values < floor) | (values > ceiling))
