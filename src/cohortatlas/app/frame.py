"""From a plot's own units to those of its SVG."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

WIDTH, MARGIN = 1000, 40
HEIGHTS = (450, 850)
LETTER = 30
MAX_DOTS, DOTS_AT_ONCE = 10_000, 50
WIDEST_TIE = 36
_SPIRAL = np.pi * (3 - np.sqrt(5))
"""The golden angle, by which points fill a disc evenly."""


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
        return (size / 2 + self._offsets(positions)).clip(MARGIN / 2, size - MARGIN / 2).round(1)

    def holds(self, position: np.ndarray) -> bool:
        """Return whether a position can be drawn where it is."""
        return bool((2 * abs(self._offsets(position)) + MARGIN <= [WIDTH, self.height]).all())

    def _offsets(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.centre) * self.scale * [1, -1]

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


def spread_ties(pixels: np.ndarray, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the pixels with the patients who share a position spread, at random, over a disc.

    Thousands with the same record would otherwise look like one patient, of one colour.
    """
    order = rng.permutation(len(pixels))
    ties = pd.DataFrame(positions[order]).groupby([0, 1])[0]
    rank, size = ties.cumcount().to_numpy(), ties.transform("size").to_numpy()
    radius = np.sqrt(rank / size) * np.minimum(1.5 * np.sqrt(size), WIDEST_TIE)
    spread = pixels.astype(float)
    spread[order] += radius[:, None] * np.c_[np.cos(rank * _SPIRAL), np.sin(rank * _SPIRAL)]
    return spread.round(1)


def dots(pixels: np.ndarray, series: np.ndarray) -> list[tuple[int, str]]:
    """Return paths of strokes without length, each with its series, in the order to draw them.

    The dots must come in random order. Each few make a path for each series, which browsers draw
    faster than circles, and the last dot's series goes on top. So each series is on top as often
    as it is common, and none hides another.
    """
    strokes = [f"M{x:g} {y:g}h0" for x, y in pixels.tolist()]
    paths: list[tuple[int, str]] = []
    size = min(DOTS_AT_ONCE, 1 + len(strokes) // 100)
    for start in range(0, len(strokes), size):
        batch: dict[int, str] = {}
        for own, stroke in zip(
            series[start:][:size].tolist(), strokes[start : start + size], strict=True
        ):
            batch[own] = batch.pop(own, "") + stroke
        paths += batch.items()
    return paths
