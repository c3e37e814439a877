"""How many different people have each category, code and test name of a cohort."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.cohort.names import find, key
from cohortatlas.describe.marks import named
from cohortatlas.stats.counting import people_in, people_with


@dataclass(frozen=True)
class Labels:
    """Marks text from a cohort's data with its holders: the different people who have it."""

    cohort: Cohort
    _of_categories: dict[str, dict[str, int]] = field(default_factory=dict)

    def column(self, name: str) -> str:
        """Mark a column's name, which for a measurement may come from the data's cells."""
        return named(name, self.holders_of_column(name))

    def category(self, column: str, value: str, text: str | None = None) -> str:
        """Mark a column's value, or other text that tells of it."""
        return named(value if text is None else text, self.holders_of_category(column, value))

    def code(self, code: str, text: str | None = None) -> str:
        """Mark a code's key, such as `icd9cm:250`, or other text that tells of it."""
        return named(code if text is None else text, self._of_codes.get(code, 0))

    def holders_of_column(self, name: str) -> int:
        """Count the people with a measurement. A column of the patients table is everyone's,
        unless it is an identifier, whose every value and cut tells of one person."""
        if find(name, self.cohort.identifiers):
            return 1
        if not (cohort := self.cohort).is_measured(name):
            return self._of_everyone
        rows = cohort.measured_rows[cohort.column(name).notna().to_numpy()]
        return people_in(rows, cohort.people)

    def holders_of_category(self, column: str, value: str) -> int:
        """Count the people with a value. An identifier's value is one person's, however many rows
        have it."""
        if find(column, self.cohort.identifiers):
            return 1
        if column not in self._of_categories:
            values = pd.Series(self.cohort.people).groupby(self.cohort.labels(column)).nunique()
            self._of_categories[column] = {key(str(name)): n for name, n in values.items()}
        return self._of_categories[column].get(key(value), 0)

    def holders_of_codes(self, codes: list[str]) -> np.ndarray:
        """Count the people with each of these codes."""
        return self._of_codes.reindex(codes, fill_value=0).to_numpy()

    def holders_of_features(self, coding: Coding) -> np.ndarray:
        """Count the people behind the label of each column of the coding's matrix."""
        holders: list[int] = []
        for name, levels in coding.levels.items():
            if levels is None:
                holders.append(self.holders_of_column(name))
            else:
                holders += [self.holders_of_category(name, level) for level in levels]
        return np.r_[holders, self.holders_of_codes(list(coding.codes))].astype(int)

    @cached_property
    def _of_everyone(self) -> int:
        return people_in(np.arange(len(self.cohort)), self.cohort.people)

    @cached_property
    def _of_codes(self) -> pd.Series:
        codes = self.cohort.codes
        keys, people = codes.vocabulary.index, people_with(codes.matrix, self.cohort.people)
        return pd.Series(codes.behind_labels(keys.tolist(), people), keys)
