"""Who leaves follow-up early, and what that does to weights and to tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

MAX_WEIGHT = 100
# A disease's effect on leaving is shrunk as if this many more people had left as expected.
PRIOR_EXITS = 20
ROUNDS, SWEEPS = 3, 10


@dataclass(frozen=True)
class Exits:
    time: np.ndarray
    """Of the event, of leaving, or the horizon, whichever is first."""
    censored: np.ndarray
    block: np.ndarray
    """Each block of people has its own curve of leaving."""

    def take(self, rows: np.ndarray) -> "Exits":
        return Exits(self.time[rows], self.censored[rows], self.block[rows])

    def hazards(self, pace: np.ndarray) -> np.ndarray:
        """(2, n_people): the cumulative hazard of leaving, by their own exit and by the horizon.

        `pace` is their relative hazard. If it is the same for all, these are Kaplan and Meier's.
        At a tie, an event comes first.
        """
        hazards = np.empty((2, len(pace)))
        for rows in pd.Series(self.block).groupby(self.block).indices.values():
            time, censored = self.time[rows], self.censored[rows]
            times, leaving = np.unique(time[censored], return_counts=True)
            passed = np.searchsorted(times, time) + censored
            n, total_pace = (
                np.bincount(passed, weights)[:0:-1].cumsum()[::-1] for weights in (None, pace[rows])
            )
            steps = -np.log1p(-leaving / np.maximum(n, leaving + 0.5)) * n / total_pace
            curve = np.r_[0, steps.cumsum()]
            hazards[0, rows], hazards[1, rows] = curve[passed], curve[-1]
        return hazards * pace


def censoring_weights(
    exits: Exits, diseases: np.ndarray, training: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of each person's chance of staying until their own exit, and until the horizon."""
    pace = np.ones(len(diseases))
    for bit, factor in enumerate(_hazard_ratios(exits.take(training), diseases[training])):
        pace[diseases & 1 << bit != 0] *= factor
    own, horizon = np.exp(np.minimum(exits.hazards(pace), np.log(MAX_WEIGHT)))
    return own, horizon


def _hazard_ratios(exits: Exits, diseases: np.ndarray) -> np.ndarray:
    """Each disease's, for leaving: Cox's model, by iterative proportional fitting."""
    pattern, sets = pd.factorize(diseases)
    holders = [
        np.flatnonzero(sets >> bit & 1) for bit in range(int(sets.max(initial=0)).bit_length())
    ]
    left = np.bincount(pattern, exits.censored, len(sets))
    pace, factors = np.ones(len(sets)), np.ones(len(holders))
    for _ in range(ROUNDS if left.any() else 0):
        exposure = np.bincount(pattern, exits.hazards(pace[pattern])[0], len(sets)) / pace
        for _ in range(SWEEPS):
            exposure *= left.sum() / (exposure @ pace)
            for disease, among in enumerate(holders):
                pace[among] /= factors[disease]
                expected = exposure[among] @ pace[among]
                factors[disease] = (left[among].sum() + PRIOR_EXITS) / (expected + PRIOR_EXITS)
                pace[among] *= factors[disease]
    return factors


def log_rank_greater(time: np.ndarray, event: np.ndarray, in_child: np.ndarray) -> float:
    """The one-sided log-rank test of a child against its parent's other members, in order of time.

    Its tail is binomial, which errs on the safe side where the normal one is too light.
    """
    first = np.searchsorted(time, time[event])
    in_view = in_child[::-1].cumsum()[::-1][first] / (len(time) - first)
    observed = np.count_nonzero(event & in_child)
    return float(bdtrc(observed - 1, len(first), in_view.mean())) if observed else 1.0
