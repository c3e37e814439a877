"""Columns and codes as a matrix of numbers, by a coding learned from training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import find, key, matching
from cohortatlas.cohort.table_specs import setting_for
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.errors import InputError


def feature_columns(
    cohort: Cohort, listed: Sequence[str] | None, excluded: Sequence[str], outcomes: Sequence[str]
) -> list[str]:
    """Return the listed columns, or else every plain column of numbers or categories.

    Outcomes are never features, nor are the columns and flags that would give them away.
    """
    columns = cohort.columns()
    hidden = set(matching(with_sources(outcomes, cohort.spec), columns))
    barred = {
        c for c in columns if hidden.intersection(matching(with_sources([c], cohort.spec), hidden))
    }
    barred.update(matching(excluded, columns))
    if listed is not None:
        barred.update(matching(cohort.spec.outcome_columns(), columns))
        chosen = [c for c in matching(listed, columns) if c not in barred]
        unfit = [c for c in chosen if not can_be_feature(cohort.column(c))]
        if named := [c for c in unfit if find(c, listed)]:
            raise InputError(
                f"Column '{named[0]}' holds dates or free text, which cannot be a feature. If it "
                "holds categories, declare that under its table's `types`.",
                public=True,
            )
        return [c for c in chosen if c not in unfit]
    barred.update(matching([*cohort.never_features, *cohort.spec.flags], columns))
    return [c for c in columns if c not in barred and can_be_feature(cohort.column(c))]


def can_be_feature(column: pd.Series) -> bool:
    """Return whether a column holds numbers or categories."""
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column)


@dataclass(frozen=True)
class Coding:
    """Numbers as they are, categories one-hot, then codes. Missing values stay NaN."""

    levels: dict[str, list[str] | None]
    """Each column's training categories; None for a column of numbers."""
    codes: dict[str, str]
    """Each code's key and label."""
    ranked: list[str] = field(default_factory=list)
    """The columns of ordered categories that are one number, their level's position, instead."""

    @classmethod
    def fit(cls, training: Cohort, columns: Sequence[str], codes: Sequence[str] = ()) -> Self:
        """Learn the coding from training rows, dropping columns that do not vary among them."""
        levels: dict[str, list[str] | None] = {}
        for name in columns:
            if holds_numbers(training.column(name)):
                numbers = training.numbers(name)
                if np.fmax.reduce(numbers) > np.fmin.reduce(numbers):
                    levels[name] = None
            elif len(categories := training.labels(name).categories) > 1:
                levels[name] = list(categories)
        if not levels and not len(codes):
            raise InputError("No feature varies among the training patients.", public=True)
        return cls(levels, dict(zip(codes, training.codes.labels(codes), strict=True)))

    def with_ranks(self, training: Cohort) -> Self:
        """Return the coding in which columns of over two ordered categories are `ranked`."""
        several = (name for name, levels in self.levels.items() if len(levels or ()) > 2)
        return replace(self, ranked=[name for name in several if _is_ranked(training, name)])

    def one_hot(self) -> Self:
        """Return the coding with a column for every category, as tables show them."""
        return replace(self, ranked=[])

    def features(self) -> pd.DataFrame:
        """Return the `variable` that each column of the matrix comes from, and its `label`."""
        rows: list[tuple[str, str]] = []
        for name, levels in self.levels.items():
            is_number = levels is None or name in self.ranked
            labels = [name] if is_number else [f"{name}: {level}" for level in levels or ()]
            rows += [(name, label) for label in labels]
        return pd.DataFrame([*rows, *self.codes.items()], columns=["variable", "label"])

    def matrix(self, cohort: Cohort) -> np.ndarray:
        """Return the features, (n_patients, n_features). An unseen category is missing."""
        blocks = []
        for name, levels in self.levels.items():
            if levels is None:
                blocks.append(cohort.numbers(name)[:, None])
            else:
                position = _positions(cohort.labels(name), levels)[:, None]
                coded = position if name in self.ranked else position == np.arange(len(levels))
                blocks.append(np.where(position < 0, np.nan, coded))
        blocks.append(cohort.codes.select(list(self.codes)).toarray())
        return np.concatenate([block.T for block in blocks], dtype=np.float64).T

    def frame(self, cohort: Cohort) -> pd.DataFrame:
        """Return the matrix, with the features' labels."""
        labels = self.features()["label"].tolist()
        return pd.DataFrame(self.matrix(cohort), columns=labels, copy=False)

    def has_unseen_category(self, cohort: Cohort) -> np.ndarray:
        """Return whether each patient has a category that training did not see."""
        unseen = np.zeros(len(cohort), bool)
        for name, levels in self.levels.items():
            if levels is not None:
                labels = cohort.labels(name)
                unseen |= labels.notna() & (_positions(labels, levels) < 0)
        return unseen


def _is_ranked(cohort: Cohort, name: str) -> bool:
    settings = (setting_for(name, table.ranked) for table in cohort.spec.tables())
    return bool(getattr(cohort.column(name).dtype, "ordered", False)) and False not in settings


def _positions(labels: pd.Categorical, levels: Sequence[str]) -> np.ndarray:
    known = {key(level): position for position, level in enumerate(levels)}
    return np.array([*(known.get(key(label), -1) for label in labels.categories), -1])[labels.codes]
