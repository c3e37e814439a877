"""Testing every combination of diseases against its parents, among people of the same age."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Part, Study
from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, members_by_set, positions_in
from cohortatlas.methods.comorbidity_risk.fit.follow_up import EVERY_DISEASE, FollowUp
from cohortatlas.methods.comorbidity_risk.fit.incidence import incidence
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample, draw_sample
from cohortatlas.methods.comorbidity_risk.fit.significance import (
    SUMS,
    log_rank_sums,
    p_greater,
    pooled_ratio,
)
from cohortatlas.methods.comorbidity_risk.forest import holds
from cohortatlas.methods.comorbidity_risk.settings import GroupSettings

KEYS = ["band", "sex", "diseases"]
PAIR = ["diseases", "parent", "parent_n"]
COMPARISON = [
    "comparator_n",
    "comparator_events",
    *(
        name + end
        for name in ("comparator_rate", "crude_ratio", "adjusted_ratio")
        for end in ("", "_low", "_high")
    ),
]
MAX_YEARS = 150


def sample_and_search(
    study: Study, settings: GroupSettings
) -> tuple[Sample, dict[str, pd.DataFrame]]:
    """Code the study's people, and search their training rows for groups of raised risk."""
    sample = draw_sample(study, settings)
    return sample, search_groups(sample, settings)


def search_groups(sample: Sample, settings: GroupSettings) -> dict[str, pd.DataFrame]:
    """Return, for each outcome, every group whose parents are large enough, and if it is `kept`.

    A group that could not be tested has no `p`. A kept one has its COMPARISON with the other
    members of the `parent` that it differs from least clearly.
    """
    found = {}
    for outcome in sample.outcomes:
        strata = stratified(sample, outcome, "train")
        groups = against_parents(strata, settings.max_diseases, settings.min_group)
        # A group must beat every parent, so it is one hypothesis however many parents it has.
        groups["kept"] = groups["p"] <= settings.error_rate / max(groups["p"].count(), 1)
        compared: dict[int, list[float]] = {}
        for stratum in strata:
            own = groups.query(f"kept and band == {stratum.band} and sex == {stratum.sex}")
            compared |= dict(zip(own.index, stratum.comparisons(own), strict=True))
        comparisons = pd.DataFrame(list(compared.values()), list(compared), COMPARISON, float)
        found[outcome] = groups.join(comparisons)
    return found


@dataclass(frozen=True)
class Stratum:
    """The people of one age band and sex, in order of the time for which they count in a test."""

    band: int
    sex: int
    n_diseases: int
    sets: np.ndarray
    year: np.ndarray
    time: np.ndarray
    follow_up: FollowUp
    wanted: np.ndarray | None = None
    """If given, only these groups need their tests."""

    def pairs(self, max_diseases: int, min_group: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the PAIR columns and the SUMS, for every child of each parent that is large enough."""
        singles = 1 << np.arange(self.n_diseases)
        waiting = [(0, np.arange(len(self.sets)))]
        while waiting:
            parent, above = waiting.pop()
            members = above[self.sets[above] & parent == parent]
            sums = self._sums(parent, members, self.year)
            added = np.flatnonzero((sums[:, 0] > 0) & (singles & parent == 0))
            keys = np.full((len(added), len(PAIR)), [parent, parent, len(members)])
            keys[:, 0] |= singles[added]
            yield keys, sums[added]
            if parent.bit_count() + 1 < max_diseases:
                later = added[(singles[added] > parent) & (sums[added, 0] >= min_group)]
                children = parent | singles[later]
                if self.wanted is not None:
                    is_above = holds(self.wanted, children) & (self.wanted[:, None] != children)
                    children = children[is_above.any(axis=0)]
                waiting += [(child, members) for child in children.tolist()]

    def comparisons(self, groups: pd.DataFrame) -> Iterator[list[float]]:
        """Yield each group's COMPARISON with the other members of its `parent`."""
        holders, all_alike = members_by_set(self.sets), np.zeros_like(self.year)
        sums = {
            parent: [self._sums(parent, holders(parent), year) for year in (all_alike, self.year)]
            for parent in set(groups["parent"].tolist())
        }
        for child, parent in groups[["diseases", "parent"]].to_numpy().tolist():
            members, (added,) = holders(parent), positions_in(child ^ parent)
            others = self.follow_up.take(members[self.sets[members] >> added & 1 == 0])
            ratios = [pooled_ratio(*own[added, [5, 6, 3]]) for own in sums[parent]]
            yield [*incidence(others, others.event_of(parent or child)), *np.ravel(ratios)]

    def _sums(self, parent: int, members: np.ndarray, year: np.ndarray) -> np.ndarray:
        causes = self.follow_up.causes

        def counting(diseases: int) -> np.ndarray:
            data = self.time, causes, diseases, self.sets, year
            return log_rank_sums(members, *data, self.n_diseases)

        # Both sides count events of the parent's diseases; counting those of the added one would
        # favour the child by construction. The stratum has none, so there both count the child's.
        if parent or not np.any(causes > 0):
            return counting(parent or EVERY_DISEASE)
        return np.array([counting(1 << added)[added] for added in range(self.n_diseases)])


def stratified(sample: Sample, outcome: str, *parts: Part) -> list[Stratum]:
    """Return the strata of those in these parts who were followed for the outcome."""
    people, follow_up, rows = (
        sample.people,
        sample.outcomes[outcome],
        sample.followed(outcome, *parts),
    )
    rows = rows[people.sex[rows] != UNKNOWN]
    time = follow_up.time_within if follow_up.counted_until is None else follow_up.counted_until
    numbers, strata = people.stratum[rows], []
    for number in np.unique(numbers):
        inside = rows[numbers == number]
        inside = inside[np.argsort(time[inside], kind="stable")]
        age = np.floor(people.age[inside])
        year = np.minimum(age - age.min(), MAX_YEARS).astype(np.int16)
        where = int(people.band[inside[0]]), int(people.sex[inside[0]])
        own = people.diseases[inside], year, time[inside]
        strata.append(Stratum(*where, len(sample.coding.diseases), *own, follow_up.take(inside)))
    return strata


def against_parents(strata: list[Stratum], max_diseases: int, min_group: int) -> pd.DataFrame:
    """Return each group's `n`, its largest `p` with that `parent`, and if it is `higher` than all."""
    blocks = [pd.DataFrame(columns=[*KEYS[:2], *PAIR, *SUMS], dtype=np.int64)]
    for stratum in strata:
        keys, sums = map(np.concatenate, zip(*stratum.pairs(max_diseases, min_group), strict=True))
        own = pd.DataFrame(keys, columns=PAIR).join(pd.DataFrame(sums, columns=SUMS))
        blocks.append(own.assign(band=stratum.band, sex=stratum.sex))
    pairs = pd.concat(blocks, ignore_index=True)
    pairs["p"] = p_greater(*pairs[SUMS[1:5]].to_numpy(float).T)
    pairs["higher"] = pairs["observed"] > pairs["expected"]
    pairs["is_testable"] = (pairs["n"] >= min_group) & (pairs["n"] < pairs["parent_n"])
    groups = (
        pairs.sort_values("p", kind="stable")
        .groupby(KEYS, as_index=False)
        .agg(
            n=("n", "last"),
            p=("p", "last"),
            parent=("parent", "last"),
            higher=("higher", "all"),
            is_testable=("is_testable", "all"),
            parents=("p", "size"),
        )
    )
    groups["p"] = groups["p"].where(groups.pop("is_testable"))
    has_all = groups.pop("parents") == np.bitwise_count(groups["diseases"].to_numpy())
    return groups[has_all].astype({"n": int}).reset_index(drop=True)
