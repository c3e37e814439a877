"""The training patients of a map, and what is known of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from cohortatlas.app.maps.contrast import Features
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.features import can_be_feature
from cohortatlas.cohort.values import holds_numbers, is_flag
from cohortatlas.errors import InputError

MAX_LEVELS = 50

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
        numbers = (name for name in self.columns if holds_numbers(cohort.column(name)))
        self.phenotypes = [name for name in own if is_flag(own[name].to_numpy())]
        self.phenotypes += [name for name in numbers if is_flag(cohort.numbers(name, "max"))]
        self.features = Features(pd.concat([own, self._coded()], axis=1), cohort.codes)

    def _coded(self) -> pd.DataFrame:
        """Return the columns as numbers. Of two categories, one says all that both would."""
        coded = {}
        for name in (name for name in self.columns if name not in self.cohort.identifiers):
            values = self._column(name)
            if not isinstance(values, pd.Categorical):
                coded[name] = values
            elif len(levels := values.categories) <= MAX_LEVELS:
                known = np.where(values.isna(), np.nan, 1)
                for place in range(len(levels) <= 2, len(levels)):
                    coded[f"{name}: {levels[place]}"] = known * (values.codes == place)
        return pd.DataFrame(coded, range(len(self.cohort)))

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


def _has_code(select: Callable, key: str) -> np.ndarray:
    return select([key]).toarray()[:, 0]
