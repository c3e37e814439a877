"""The training patients of a map, and what is known of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.features import Coding, can_be_feature
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.describe.table_one import table_one
from cohortatlas.errors import InputError

COMMONEST_CODES = 300
MAX_LEVELS = 50
CONTRASTS = 12

Values: TypeAlias = np.ndarray | pd.Categorical


class Past:
    """A map's training patients.

    `own` holds the numbers that the method itself made of them, such as its phenotypes.
    """

    def __init__(self, cohort: Cohort, own: pd.DataFrame) -> None:
        self.cohort, self.own = cohort, own
        self.columns = [
            name
            for name in cohort.columns()
            if name not in own and can_be_feature(cohort.column(name))
        ]
        keys = cohort.codes.counts().sort_values(ascending=False, kind="stable").index.tolist()
        self.codes = dict(zip(keys, cohort.codes.labels(keys), strict=True))
        self.features = own if len(own.columns) else self._coded(keys[:COMMONEST_CODES])
        self._mean, self._spread = self.features.mean(), self.features.std()
        numbers = (name for name in self.columns if holds_numbers(cohort.column(name)))
        self.phenotypes = [name for name in own if is_flag(own[name].to_numpy())]
        self.phenotypes += [name for name in numbers if is_flag(cohort.numbers(name, "max"))]

    def _coded(self, codes: list[str]) -> pd.DataFrame:
        columns = [
            name
            for name in self.columns
            if holds_numbers(column := self.cohort.column(name)) or column.nunique() <= MAX_LEVELS
        ]
        return Coding.fit(self.cohort, columns, codes).frame(self.cohort)

    def colourings(self) -> dict[str, dict[str, Callable[[], Values]]]:
        """Return ways to read a value for each patient, by heading and label."""
        codes = self.cohort.codes
        return {
            "Features and phenotypes": {name: self.own[name].to_numpy for name in self.own},
            "Columns": {name: partial(self._column, name) for name in self.columns},
            "Codes": {
                f"{label} ({key.partition(':')[0]})": partial(_has_code, codes.select, key)
                for key, label in self.codes.items()
            },
        }

    def _column(self, name: str) -> Values:
        if not holds_numbers(self.cohort.column(name)):
            return self.cohort.labels(name)
        return self.cohort.numbers(name, "max" if name in self.phenotypes else "mean")

    def category(self, phenotypes: Sequence[str], joint: str, condition: str) -> np.ndarray:
        """Return 1, 0 or NaN for having any or all of the phenotypes, and meeting the condition."""
        # Stand-in names, since a phenotype's own may hold any character.
        known = [name for name in phenotypes if name in self.phenotypes]
        ticked = {
            f"_ticked_{place}": self.own[name] if name in self.own else self._column(name)
            for place, name in enumerate(known)
        }
        added = {name: self.own[name] for name in self.own if not self.cohort.has(name)}
        cohort = replace(self.cohort, table=self.cohort.table.assign(**added | ticked))
        parts = filter(None, [(" and " if joint == "all" else " or ").join(ticked), condition])
        try:
            truths = np.array([evaluate(part, cohort) for part in parts])
        except (ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"The category is not understood: {error}.") from None
        if not len(truths):
            raise InputError("To make a category, tick a phenotype or write a condition.")
        return np.where((truths == 0).any(axis=0), 0, truths.min(axis=0))

    def contrast(
        self, near: np.ndarray, patient: int | None, extra: Mapping[str, np.ndarray]
    ) -> list[tuple[dict, dict]]:
        """Return Table 1 rows of the neighbours and of the rest, the largest difference first."""
        features = self.features
        differences = (features.iloc[near].mean() - self._mean).abs() / self._spread
        limit = max(CONTRASTS, min(len(self.own.columns), 3 * CONTRASTS))
        shown = features.iloc[
            :, np.argsort(-differences.fillna(0).to_numpy(), kind="stable")[:limit]
        ]
        matrix = np.column_stack([*extra.values(), shown.to_numpy()])
        is_near = np.isin(np.arange(len(matrix)), near)
        if patient is not None:
            matrix, is_near = np.delete(matrix, patient, axis=0), np.delete(is_near, patient)
        table = table_one(matrix, [*extra, *shown], {"near": is_near, "rest": ~is_near})
        rows = table.assign(is_flag=table["count"].notna()).to_dict("records")
        pairs = zip(rows[: len(rows) // 2], rows[len(rows) // 2 :], strict=True)
        return sorted(pairs, key=lambda pair: -abs(np.nan_to_num(pair[0]["smd"])))


def _has_code(select: Callable, key: str) -> np.ndarray:
    return select([key]).toarray()[:, 0]
