"""Who is in each cluster and each group, over the whole cohort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.clustering.validity import membership
from cohortatlas.results.counts import SMALLEST_COUNT
from cohortatlas.results.overlap import few_set_apart, people_in

TOP_CODES = 5
# Rarer codes would be withheld from every profile.
MIN_PROFILE_PATIENTS = 2 * SMALLEST_COUNT


def code_counts(codes: sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Shape (k, n_codes): patients of each label with each code."""
    counts = (membership(labels, np.ones(len(labels))) @ codes).toarray().astype(int)
    return np.pad(counts, [(0, k - len(counts)), (0, 0)])


@dataclass(frozen=True)
class Division:
    """Patients divided by cluster, or by group."""

    column: str
    values: list[int] | list[str]
    labels: np.ndarray
    codes: sparse.csr_array
    person: np.ndarray
    training: np.ndarray
    """The rows of training patients."""
    published: "Division | None" = None
    """Another division of the same patients, from whose parts these could be subtracted."""

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.values))

    @cached_property
    def people(self) -> np.ndarray:
        """Fewer than the sizes where rows are visits."""
        return np.array([people_in(rows, self.person) for rows in self.members])

    @cached_property
    def set_apart(self) -> np.ndarray:
        """The few people in each part, or by whom it differs from a sum of the `published` ones."""
        earlier = list(self.published.members) if self.published else []
        largest_first = np.argsort(-self.sizes, kind="stable")
        sets = [self.labels >= 0, *earlier, *self.members[largest_first]]
        return few_set_apart(sets, self.person)[-len(self.values) :][largest_first.argsort()]

    @property
    def members(self) -> np.ndarray:
        return self.labels == np.arange(len(self.values))[:, None]

    @cached_property
    def counts(self) -> np.ndarray:
        return code_counts(self.codes, self.labels, len(self.values))

    def profiles(self, vocabulary: pd.DataFrame) -> pd.DataFrame:
        """A row for each part and each of the vocabulary's codes, which it indexes by column."""
        parts = [
            vocabulary.assign(**{self.column: value}, n=size, count=counts[vocabulary.index])
            for value, size, counts in zip(self.values, self.sizes, self.counts, strict=True)
        ]
        rows = pd.concat(parts, ignore_index=True)
        rows = rows[[self.column, *vocabulary, "n", "count"]]
        return rows.assign(
            rate=rows["count"] / rows["n"],
            training_rank=self._training_ranks(rows, vocabulary.index),
            people=self.set_apart.repeat(len(vocabulary)),
        )

    def _training_ranks(self, rows: pd.DataFrame, columns: pd.Index) -> pd.Series:
        """Of the TOP_CODES. A rank in the whole cohort would narrow down a withheld count."""
        codes, labels = self.codes[self.training], self.labels[self.training]
        counts = code_counts(codes, labels, len(self.values))
        held = pd.Series(counts[:, columns].ravel())
        ranks = held.groupby([rows[self.column], rows["system"]]).rank("first", ascending=False)
        return ranks.where((ranks <= TOP_CODES) & (held >= MIN_PROFILE_PATIENTS)).astype("Int64")


def correlations(clusters: Division, groups: Division, systems: pd.Series) -> pd.DataFrame:
    """Pearson's r between each cluster's and each group's profile, for each code system."""
    parts = []
    cells = pd.MultiIndex.from_product([clusters.values, groups.values], names=["cluster", "group"])
    for system in systems.unique():
        if np.count_nonzero(columns := (systems == system).to_numpy()) > 2:
            with np.errstate(invalid="ignore", divide="ignore"):
                r = np.corrcoef(clusters.counts[:, columns], groups.counts[:, columns])
            # In full, a correlation could be solved for a withheld count.
            between = r[: len(clusters.values), len(clusters.values) :].ravel().round(2)
            parts.append(pd.DataFrame({"system": system, "r": between}, cells).reset_index())
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def commonest(profiles: pd.DataFrame, by: str) -> pd.DataFrame:
    """The rows of the TOP_CODES in each part and code system, commonest first.

    A code whose rate is withheld takes the place that it has among training patients.
    """
    top = []
    for _, rows in profiles.groupby([by, "system"]):
        rates = rows["rate"]
        ranked = rates[rates > 0].sort_values(ascending=False, kind="stable").index.tolist()
        for row, rank in rows["training_rank"][rates.isna()].dropna().sort_values().items():
            ranked.insert(int(rank) - 1, row)
        top += ranked[:TOP_CODES]
    return profiles.loc[top]
