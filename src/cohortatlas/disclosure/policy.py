"""The `disclosure` section of the config."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from cohortatlas.settings.shared import Closed


class Policy(Closed):
    """What the report may show. `disclosure: none` makes it exact, for data that are public."""

    threshold: int = Field(11, ge=0, le=1_000)
    """The fewest different people who may be behind any count, estimate or name."""
    round_to: int = Field(5, ge=1, le=1_000)
    """Counts are rounded to the nearest multiple of this."""

    @property
    def is_exact(self) -> bool:
        return self.threshold == 0 and self.round_to == 1

    def too_few(self, people: ArrayLike) -> np.ndarray:
        """Return where too few people are behind something.

        Nobody is too few as well, or a suppressed cell would tell that someone is in it.
        """
        return np.asarray(people, float) < self.threshold

    def rounded(self, counts: ArrayLike) -> np.ndarray:
        """Round counts to the nearest multiple of `round_to`."""
        return np.floor(np.asarray(counts, float) / self.round_to + 0.5) * self.round_to

    def in_words(self) -> str:
        """Say what was done to the report, for its readers."""
        if self.is_exact:
            return "Disclosure control is off: counts are exact, however small."
        return (
            f"Counts of fewer than {self.threshold} people are suppressed, and so are names and "
            f"estimates that rest on so few. Other counts are rounded to the nearest {self.round_to}, "
            "and rates follow from the rounded counts, so totals may not add up."
        )


EXACT = Policy(threshold=0, round_to=1)


def _from_word(value: Any) -> Any:
    if isinstance(value, str) and value.lower() == "none":
        return EXACT
    if not isinstance(value, dict | Policy):
        raise ValueError("must be the word none, or such as {threshold: 11, round_to: 5}")
    return value


PolicyOrNone = Annotated[Policy, BeforeValidator(_from_word, json_schema_input_type=Policy | str)]
