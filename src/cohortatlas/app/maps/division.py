"""A map's clusters, or its strata: their names, what sets each apart, and their outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.effects import Effect, read_effects
from cohortatlas.app.formats import horizon, number, percent
from cohortatlas.app.maps.contrast import Contrast, Features
from cohortatlas.clustering.gaps import is_set_apart
from cohortatlas.describe.clusters import STABLE_JACCARD
from cohortatlas.describe.groups import Groups

_VERDICTS = {
    "separated": "The clusters are separated: held-out patients show a gap between them.",
    "partly": "A gap separates some of the clusters, but others may be parts of one group.",
    "overlapping": "The clusters overlap, so a patient near a border could belong to either.",
    "none": "No reproducible clusters were found, whatever shapes the map suggests.",
    "too few": "No reproducible clusters were confirmed, but there are too few patients to tell.",
}
_LEVELS = {"outcome_risks": "risk", "outcome_rates": "rate", "outcome_means": "mean"}


@dataclass(frozen=True)
class PartOutcome:
    """One outcome in one cluster."""

    name: str
    horizon: str
    n: int
    level: list[str]
    """The risk, rate or mean, and the ends of its interval, in words."""
    effect: Effect | None


@dataclass(frozen=True)
class Part:
    """A cluster or a stratum."""

    number: int
    title: str
    size: int
    jaccard: float
    profile: Contrast
    outcomes: list[PartOutcome]

    @property
    def is_unstable(self) -> bool:
        """Whether refits fail to find it again."""
        return self.jaccard < STABLE_JACCARD


class Division:
    """The parts into which a model divides the past patients, who are `rows` of `patients`."""

    def __init__(
        self,
        analysis: PublishedAnalysis,
        model: Any,
        patients: pd.DataFrame,
        rows: np.ndarray,
        features: Features,
    ) -> None:
        groups = Groups.of(patients)
        assert groups
        self.column, self.word, self.reference = groups.column, groups.word, groups.reference
        self.of_past = groups.of_row[rows]
        verdict = model.verdict or ("none" if model.n_clusters == 1 else "")
        clusters = analysis.table("clusters")
        gaps = np.array([row["gap_p"] for row in clusters if "gap_p" in row], float)
        if verdict == "separated" and not is_set_apart(gaps).all():
            verdict = "partly"
        is_too_few = analysis.summary.get("too_few_to_tell")
        self.verdict = _VERDICTS.get("too few" if is_too_few else verdict, "")
        names = dict(enumerate(getattr(model, "names", ()), 1))
        names |= {int(n): name for n, name in analysis.glossary.clusters.items()}
        stability = {row["cluster"]: row.get("jaccard") for row in clusters}
        outcomes = self._outcomes(analysis)
        self.parts = {
            n: Part(
                n,
                f"{self.word.capitalize()} {n}" + (f": {names[n]}" if names.get(n) else ""),
                int((self.of_past == n).sum()),
                stability.get(n) or np.nan,
                features.contrast(np.flatnonzero(self.of_past == n)),
                outcomes.get(n, []),
            )
            for n in range(1, max(model.n_clusters, *groups.numbers) + 1)
        }

    def labels(self) -> pd.Categorical:
        """Return each past patient's part, by its title."""
        titles = [part.title for part in self.parts.values()]
        return pd.Categorical.from_codes(self.of_past - 1, titles, ordered=True)

    def _outcomes(self, analysis: PublishedAnalysis) -> dict[int, list[PartOutcome]]:
        effects, found = read_effects(analysis), dict[int, list[PartOutcome]]()
        for table, level in _LEVELS.items():
            word = number if level == "mean" else percent
            for row in analysis.table(table):
                outcome = PartOutcome(
                    f"Mean {row['outcome']}" if level == "mean" else row["outcome"],
                    horizon(row["time"], row["unit"]) if level == "risk" else "",
                    row["n"],
                    [word(row[level + end]) for end in ("", "_low", "_high")],
                    effects.get((row["outcome"], str(row[self.column]))),
                )
                found.setdefault(row[self.column], []).append(outcome)
        return found
