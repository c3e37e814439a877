"""From a plot's own units to those of its SVG."""

from dataclasses import dataclass
from typing import Self

import numpy as np

WIDTH, MARGIN = 1000, 30
HEIGHTS = (450, 850)
LETTER = 30
MAX_DOTS, DOTS_IN_PATH = 10_000, 100


@dataclass(frozen=True)
class Frame:
    """Both directions have one scale, so that what is near looks near."""

    centre: np.ndarray
    scale: float
    height: int

    @classmethod
    def around(cls, positions: np.ndarray) -> Self:
        """Return a frame that holds these positions."""
        low, high = positions.min(axis=0), positions.max(axis=0)
        span = np.maximum(high - low, 1e-9)
        scale = float(((np.array([WIDTH, HEIGHTS[1]]) - 2 * MARGIN) / span).min())
        return cls((low + high) / 2, scale, max(round(scale * span[1]) + 2 * MARGIN, HEIGHTS[0]))

    def pixels(self, positions: np.ndarray) -> np.ndarray:
        """Convert positions to pixels. What lies beyond the frame is drawn at its edge."""
        size = np.array([WIDTH, self.height])
        unbounded = size / 2 + (positions - self.centre) * self.scale * [1, -1]
        return np.rint(unbounded.clip(MARGIN / 2, size - MARGIN / 2)).astype(int)

    def labelled(self, trail: list[tuple[str, np.ndarray]]) -> list[tuple[str, np.ndarray, bool]]:
        """Return each step in pixels, and whether its label has room. Later steps get room first."""
        steps: list[tuple[str, np.ndarray, bool]] = []
        for label, position in reversed(trail):
            at = self.pixels(position)
            rooms = (
                (abs(at - there), max(label, other, key=len))
                for other, there, shown in steps
                if shown
            )
            is_free = all(
                apart[0] > LETTER * len(text) or apart[1] > LETTER for apart, text in rooms
            )
            steps.append((label, at, is_free))
        return steps


def dots(pixels: np.ndarray) -> list[str]:
    """Short paths of strokes without length. Browsers draw these faster than circles or one path."""
    strokes = [f"M{x} {y}h0" for x, y in pixels.tolist()]
    starts = range(0, len(strokes), DOTS_IN_PATH)
    return ["".join(strokes[start : start + DOTS_IN_PATH]) for start in starts]
