"""The verdict on a division of patients, and its sentences, for every clustering method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cohortatlas.clustering.gaps import ERROR_RATE

Verdict = Literal["separated", "overlapping", "none"]
Scored = Callable[..., str]
"""`describe.marks.scored`, which lies in a layer that this one may not import."""

MIN_AGREEMENT = 0.5
"""The least adjusted Rand index between refits at which a division reproduces."""
MIN_GAIN = 0.02
"""Nats a patient. In a large cohort any flaw in the single population is significant."""
STANDARD_ERRORS = 2.33
"""One-sided, at 1%."""
FEW_PEOPLE = 300
"""Below this, only very distinct classes can be confirmed."""

METHODS = (
    "A division was called separated if it reproduced between refits (adjusted Rand index at least "
    f"{MIN_AGREEMENT}) and held-out patients showed a gap along a border (at {ERROR_RATE:.0%}, "
    "corrected for the search). It was called overlapping if it reproduced, and classes raised "
    "held-out patients' mean log-likelihood over that of the best single population by at least "
    f"{MIN_GAIN} and {STANDARD_ERRORS} standard errors. Otherwise no clusters were claimed."
)


@dataclass(frozen=True)
class Support:
    """The evidence that a division follows real classes. Its fields can be saved."""

    has_gap: bool
    """Whether held-out patients pass a gap test, corrected for any search."""
    agreement: float
    """The mean adjusted Rand index between refits; NaN if no division could be fitted."""
    gain: float
    """Held-out patients' mean log-likelihood under the classes, less that under the best single
    population, in nats; NaN if it was not measured."""
    gain_error: float
    """The standard error of `gain`."""
    people: int
    """How many different people the division was fitted to and judged on."""
    clear_gain: float = 0.1
    """What the faintest classes that the method should find would gain. An interval that reaches
    this leaves the question open."""

    @classmethod
    def of(cls, *, has_gap: bool, agreement: float, gains: np.ndarray, people: int) -> Self:
        """Summarise `gains`, which has one log-likelihood difference for each held-out person."""
        gain = error = np.nan
        if len(gains) > 1:
            gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
        return cls(bool(has_gap), float(agreement), float(gain), float(error), int(people))

    @property
    def reproduces(self) -> bool:
        """Return whether refits find much the same division."""
        return self.agreement >= MIN_AGREEMENT

    @property
    def beats_one_population(self) -> bool:
        """Return whether classes explain held-out patients clearly better."""
        return self.gain >= MIN_GAIN and self.gain >= STANDARD_ERRORS * self.gain_error

    @property
    def verdict(self) -> Verdict:
        """Return `separated`, `overlapping` or `none`."""
        if self.reproduces and self.has_gap:
            return "separated"
        return "overlapping" if self.reproduces and self.beats_one_population else "none"

    @property
    def too_few(self) -> bool:
        """Return whether a verdict of `none` may only reflect the cohort's size."""
        is_open = self._highest_gain >= self.clear_gain and not self.beats_one_population
        return self.verdict == "none" and (self.people < FEW_PEOPLE or is_open)

    @property
    def _highest_gain(self) -> float:
        return self.gain + STANDARD_ERRORS * self.gain_error

    def n_clusters(self, k: int) -> int:
        """Return how many clusters are claimed, of a division into k."""
        return 1 if self.verdict == "none" else k

    def summary(self, scored: Scored) -> dict[str, object]:
        """Return the verdict's entries in summary.json."""
        return {
            "verdict": self.verdict,
            "too_few_to_tell": self.too_few,
            "likelihood_gain": None if np.isnan(self.gain) else scored(self.gain, self.people),
        }

    def answer(self, k: int, *, is_fixed: bool = False) -> str:
        """Word the verdict on a division into k, as a report's first sentences."""
        if self.verdict == "separated":
            return f"The patients fall into {k} separated clusters."
        if self.verdict == "overlapping":
            return (
                f"The patients fall into {k} overlapping classes: these describe them better than "
                "one population does, but no gap was shown between them."
            )
        parts = "which may be no more than strata of a continuum"
        if self.too_few:
            found = "No clusters were confirmed, but there are too few patients to tell."
        elif is_fixed:
            found = f"No clusters were confirmed with k fixed at {k}; another k may show some."
        elif self._highest_gain >= MIN_GAIN:
            found = "No clusters were confirmed, though overlapping classes are not ruled out."
        else:
            found = "No clusters were found: the cohort is best read as one population."
            parts = "which are strata of a continuum, not kinds of patient"
        return f"{found} The patients are described in {k} parts, {parts}." if k > 1 else found

    def trust(self, scored: Scored) -> Iterator[str]:
        """Yield the points that say what the verdict rests on."""
        if not np.isnan(self.gain):
            yield (
                "Against the best single population, classes change held-out patients' "
                f"log-likelihood by {scored(self.gain, self.people, '+.2f')} nats a patient "
                f"(standard error {scored(self.gain_error, self.people)}); above 0 favours classes."
            )
        if self.verdict == "overlapping":
            yield (
                "Patients near a border could belong to either class. One population of an unusual "
                "shape can also pass for classes, so confirm them in another cohort."
            )
        if self.verdict == "none":
            if self.reproduces:
                yield (
                    "Refits divide the patients alike, but they do so in one stretched population "
                    "too, so agreement alone is not evidence of clusters."
                )
            else:
                yield "Refits do not divide the patients alike, so do not rely on these strata."
            yield "Groups that overlap heavily, or that are very small, would not be detected."
