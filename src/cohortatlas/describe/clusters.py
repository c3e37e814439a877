"""The tables and sentences that describe any method's clusters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.describe.findings import Count, Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.marks import scored, with_interval
from cohortatlas.describe.rates import rate_counts, rate_rows
from cohortatlas.describe.table_one import characteristics
from cohortatlas.stats.counting import people_in
from cohortatlas.stats.intervals import proportion

STABLE_JACCARD = 0.75
SHARE_COLUMNS = ("share", "share_low", "share_high")
JACCARD = "Jaccard is the mean overlap, among test patients, with the matching cluster of a refit."


@dataclass(frozen=True)
class Clustering:
    """Some of a study's patients, divided into clusters."""

    patients: Cohort
    clusters: np.ndarray
    """Each row's cluster, from 0."""
    k: int
    who: str
    """The patients in words, such as `the test patients`."""
    labels: Labels
    """Of the whole study."""

    @property
    def members(self) -> np.ndarray:
        """A mask of shape (k, n_rows)."""
        return self.clusters == np.arange(self.k)[:, None]

    def sizes(self, details: Mapping[str, Any], note: str = "", paper: str = "") -> Table:
        """Tabulate each cluster's size and share, followed by the method's `details` of it."""
        people, members = self.patients.people, self.members
        rows = pd.DataFrame({"cluster": np.arange(self.k) + 1})
        if "name" in details:
            rows["name"] = details["name"]
        rows["n"] = members.sum(axis=1)
        rows[list(SHARE_COLUMNS)] = [proportion(inside, people) for inside in members]
        rows = rows.assign(
            **details,
            _people=[people_in(inside, people) for inside in members],
            _total=len(people),
            _everyone=people.max() + 1,
        )
        return Table(
            "clusters",
            f"Clusters among {self.who}, with 95% intervals. {JACCARD} {note}".strip(),
            rows,
            (Count("_total", "_everyone"), Count("n", "_people", "_total", rates=SHARE_COLUMNS)),
            (Estimate(("jaccard", "mean_probability"), "_people"),),
            paper=paper,
        )

    def outcomes(self, outcomes: Sequence[str], paper: str = "") -> Iterator[Table]:
        """Tabulate the rates of the outcomes that are yes/no or categories, if there are any."""
        coding, people = self._coding_of(outcomes), self.patients.people
        sizes = {
            "cluster": np.arange(self.k) + 1,
            "cluster_size": self.members.sum(axis=1),
            "_cluster_people": [people_in(inside, people) for inside in self.members],
        }
        features, parts = coding.features().to_numpy(), []
        holders = self.labels.holders_of_features(coding)
        for (variable, outcome), values, held in zip(
            features, coding.matrix(self.patients).T, holders, strict=True
        ):
            if is_flag(values):
                keys = pd.DataFrame({"variable": variable, "outcome": outcome, **sizes})
                parts.append(
                    keys.join(rate_rows(values, self.members, people)).assign(_holders=held)
                )
        if parts:
            yield Table(
                "outcomes",
                f"Outcome rates by cluster, among the n of {self.who} whose outcome is known, with "
                "95% intervals.",
                pd.concat(parts, ignore_index=True),
                (Count("cluster_size", "_cluster_people"), *rate_counts()),
                rows_rest_on="_holders",
                paper=paper,
            )

    def characteristics(
        self, coding: Coding, outcomes: Sequence[str] = (), papers: tuple[str, str] = ("", "")
    ) -> Iterator[Table]:
        """Tabulate the features and the numeric outcomes, for everyone and then by cluster."""
        coding, measured = coding.one_hot(), self._coding_of(outcomes)
        values = measured.frame(self.patients)
        is_number = [not is_flag(column) for column in values.to_numpy().T]
        columns = pd.concat([coding.frame(self.patients), values.loc[:, is_number]], axis=1)
        holders = np.r_[
            self.labels.holders_of_features(coding),
            self.labels.holders_of_features(measured)[is_number],
        ]
        groups = {str(number): inside for number, inside in enumerate(self.members, start=1)}
        everyone, by_cluster = characteristics(columns, groups, self.patients.people, holders)
        caption = f"Characteristics of {self.who}: a count for yes/no features, else quartiles."
        yield replace(everyone, name="characteristics", caption=caption, paper=papers[0])
        if self.k > 1:
            caption = (
                "Characteristics by cluster, with standardised differences (smd) from all other "
                "patients."
            )
            name = "cluster_characteristics"
            yield replace(by_cluster, name=name, caption=caption, paper=papers[1])

    def _coding_of(self, columns: Sequence[str]) -> Coding:
        def levels(name: str) -> list[str] | None:
            is_number = holds_numbers(self.labels.cohort.column(name))
            return None if is_number else list(self.patients.labels(name).categories)

        return Coding({name: levels(name) for name in columns}, {})


def cluster_list(numbers: Iterable[int], *, strata: bool = False) -> str:
    """Word cluster numbers, as in `clusters 2, 5` or `stratum 3`; empty for none."""
    names = list(map(str, numbers))
    nouns = ("stratum", "strata") if strata else ("cluster", "clusters")
    return f"{nouns[len(names) > 1]} {', '.join(names)}" if names else ""


def unstable_clusters(jaccard: np.ndarray, *, strata: bool = False) -> Iterator[str]:
    """Yield a sentence that names the clusters that refits do not reproduce, if there are any."""
    if unstable := cluster_list(np.flatnonzero(jaccard < STABLE_JACCARD) + 1, strata=strata):
        yield f"Unstable between refits (Jaccard index below {STABLE_JACCARD}): {unstable}."


def agreement_text(scores: Mapping[str, float], name: str, people: int) -> str:
    """Word the named adjusted Rand index, with its `_low` and `_high`, as scored on these people."""
    value = with_interval(scored(scores[name + end], people) for end in ("", "_low", "_high"))
    return f"an adjusted Rand index (ARI) of {value}, where 1 is full agreement and 0 is chance"
