"""Which patient has which code, as a sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.stats.counting import people_with

MIN_EXAMPLE_PEOPLE = 11
"""A code that fewer people have says more about them than about its group."""


@dataclass(frozen=True)
class Codes:
    """Presence of codes, in compressed sparse rows."""

    vocabulary: pd.DataFrame
    """system, code and title of each column, indexed by keys such as `icd9cm:250`, sorted.

    Where codes were cut or grouped, `members` has their titles, one to a line, and `example_people`
    counts those who have the member after which an untitled code is named."""
    indptr: np.ndarray
    indices: np.ndarray
    examples: "Codes | None" = None
    """The members by which untitled codes may yet be named, each with the key of its `group`."""

    @classmethod
    def from_matrix(cls, vocabulary: pd.DataFrame, matrix: sparse.csr_array) -> Self:
        """Build the codes from a sparse matrix with a column for each code of the vocabulary."""
        return cls(vocabulary, matrix.indptr, matrix.indices)

    @property
    def matrix(self) -> sparse.csr_array:
        """Return ones and zeros, of shape (n_patients, n_codes)."""
        ones = np.ones(len(self.indices), np.float32)
        shape = (len(self.indptr) - 1, len(self.vocabulary))
        return sparse.csr_array((ones, self.indices, self.indptr), shape=shape)

    def take(self, rows: np.ndarray) -> Self:
        """Return the codes of these rows."""
        taken = self.from_matrix(self.vocabulary, self.matrix[rows])
        return replace(taken, examples=self.examples and self.examples.take(rows))

    def named_from(self, rows: np.ndarray, people: np.ndarray) -> Self:
        """Name each untitled code by the member that most people have in these rows, if enough do."""
        if not self.examples:
            return self
        holders = people_with(self.examples.matrix[rows], people[rows])
        members = self.examples.vocabulary.assign(people=holders)[holders >= MIN_EXAMPLE_PEOPLE]
        members = members.sort_values("people", ascending=False, kind="stable")
        commonest = members.drop_duplicates("group").set_index("group")
        commonest = commonest.reindex(self.vocabulary.index)
        vocabulary = self.vocabulary.assign(
            title=("e.g. " + commonest["title"]).fillna(self.vocabulary["title"]),
            example_people=commonest["people"].astype(float),
        )
        return replace(self, vocabulary=vocabulary, examples=None)

    def counts(self) -> pd.Series:
        """Count the patients with each code that occurs here.

        The vocabulary may also list codes that do not occur.
        """
        counts = np.bincount(self.indices, minlength=len(self.vocabulary))
        return pd.Series(counts, self.vocabulary.index)[counts > 0]

    def select(self, keys: Sequence[str]) -> sparse.csr_array:
        """Return the matrix with exactly these columns; a code that nobody here has is all
        zeros.
        """
        columns = self.vocabulary.index.get_indexer(list(keys))
        known = np.flatnonzero(columns >= 0)
        picker = sparse.csr_array(
            (np.ones(len(known), np.float32), (columns[known], known)),
            shape=(len(self.vocabulary), len(keys)),
        )
        return (self.matrix @ picker).sorted_indices()

    def labels(self, keys: Sequence[str]) -> list[str]:
        """Return labels such as `250 Diabetes mellitus`; without a title, the code alone."""
        rows = self.vocabulary.loc[list(keys)]
        return (rows["code"] + " " + rows["title"]).str.strip().tolist()

    def behind_labels(self, keys: Sequence[str], people: np.ndarray | int) -> np.ndarray:
        """Return the `people` with each code, or those with the member that names it, if fewer."""
        examples = self.vocabulary.get("example_people", pd.Series(dtype=float))
        return np.fmin(people, examples.reindex(keys).to_numpy()).astype(int)
