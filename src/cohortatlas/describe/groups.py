"""A model's answers as groups of patients: its clusters, its best division, or its leaves."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

WORDS = {"cluster": "cluster", "division": "stratum", "leaf": "leaf"}
"""What a sentence calls one group, by the column of patients.parquet that holds it."""
PLURALS = {"cluster": "clusters", "division": "strata", "leaf": "leaves"}


@dataclass(frozen=True)
class Groups:
    """Each row's group."""

    column: str
    """One of WORDS, which also heads the groups' column in tables."""
    of_row: np.ndarray
    """The group's number; 0 for a row without an answer."""
    numbers: list[int]
    reference: int
    """The largest group, with which the others are compared."""

    @classmethod
    def of(cls, answers: pd.DataFrame) -> Self | None:
        """Find the groups in a model's answers. A `division` is used where it is not the clusters."""
        if (column := next((name for name in WORDS if name in answers), None)) is None:
            return None
        if (
            "division" in answers
            and (_numbers(answers, "division") != _numbers(answers, column)).any()
        ):
            column = "division"
        of_row = _numbers(answers, column)
        sizes = np.r_[0, np.bincount(of_row)[1:]]
        return cls(column, of_row, np.flatnonzero(sizes).tolist(), int(sizes.argmax()))

    @property
    def word(self) -> str:
        """Return what a sentence calls one group."""
        return WORDS[self.column]

    @property
    def members(self) -> list[np.ndarray]:
        """Return a mask for each of the `numbers`."""
        return [self.of_row == number for number in self.numbers]

    @property
    def terms(self) -> dict[str, np.ndarray]:
        """Return a mask for each group but the reference, by its number."""
        return {str(n): self.of_row == n for n in self.numbers if n != self.reference}

    def take(self, rows: np.ndarray) -> Self:
        """Return the same groups, of these rows."""
        return replace(self, of_row=self.of_row[rows])

    def elsewhere(self, answers: pd.DataFrame) -> Self:
        """Return the same groups and reference, in other patients' answers."""
        of_row = _numbers(answers, self.column)
        numbers = np.union1d(self.numbers, of_row[of_row > 0])
        return replace(self, of_row=of_row, numbers=numbers.astype(int).tolist())


def _numbers(answers: pd.DataFrame, column: str) -> np.ndarray:
    return answers[column].fillna(0).to_numpy(np.int64)
