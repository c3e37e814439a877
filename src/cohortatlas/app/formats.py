"""Numbers as the pages write them."""

import math

import numpy as np

from cohortatlas.methods.comorbidity_risk.settings import IN_A_YEAR, Outcome


def number(value: float) -> str:
    """Word a number for a page."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def as_typed(value: float) -> str:
    """Word a number so that it can be typed back: to six digits, with no mark for thousands."""
    return np.format_float_positional(value, precision=6, fractional=False, trim="-")


def signed(value: float, decimals: int = 2) -> str:
    """Word a difference, with its sign."""
    if math.isnan(value):
        return "–"
    return f"{value:+z.{decimals}f}".replace("-", "−").replace("inf", "∞")


def horizon(time: float, unit: str) -> str:
    """Word the time that a risk covers, such as `within 5 years`."""
    if unit not in IN_A_YEAR:
        return f"by time {time:g}"
    return Outcome(event="event", time=unit, horizon=time).horizon_in_words


def percent(share: float) -> str:
    """Word a share as a percentage. An estimate near 0 or 1 never reads as a certainty."""
    if math.isnan(share):
        return "–"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
