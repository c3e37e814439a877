"""The report's effects, as the pages word them."""

from dataclasses import dataclass

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.formats import number
from cohortatlas.describe.effects import RATIOS
from cohortatlas.describe.outcome_findings import LEVEL


@dataclass(frozen=True)
class Effect:
    """A row of effects.csv."""

    measure: str
    adjusted: bool
    estimate: float
    low: float
    high: float
    p_holm: float

    @property
    def name(self) -> str:
        """Such as `adjusted hazard ratio`."""
        return "adjusted " * self.adjusted + self.measure.replace("_", " ")

    @property
    def numbers(self) -> list[str]:
        """The estimate and the ends of its interval, in words."""
        return [
            f"{value:.2f}" if self.measure in RATIOS and 0.1 <= value < 10 else number(value)
            for value in (self.estimate, self.low, self.high)
        ]

    @property
    def doubt(self) -> str:
        """Why the estimate should not be read as a difference; empty if it is clear."""
        nothing = float(self.measure in RATIOS)
        if not (self.low > nothing or self.high < nothing):
            return "no clear difference"
        return "" if self.p_holm < LEVEL else "could be chance"


def read_effects(analysis: PublishedAnalysis) -> dict[tuple[str, str], Effect]:
    """Return the effects by outcome and term, adjusted where the analysis has both kinds."""
    rows = sorted(analysis.table("effects"), key=lambda row: row["adjusted"])
    return {
        (row["outcome"], row["term"]): Effect(*map(row.__getitem__, Effect.__annotations__))
        for row in rows
    }
