"""The subsets over which one analysis fans out."""

import re
from dataclasses import replace

import numpy as np

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.study import MIN_PATIENTS, Study
from cohortatlas.cohort.values import holds_numbers
from cohortatlas.errors import InputError
from cohortatlas.settings.shared import Subsets
from cohortatlas.stats.counting import people_in


def find_subsets(study: Study, settings: Subsets) -> dict[str, str]:
    """Return each subset's condition under a name fit for a folder, commonest first.

    A subset needs `min_share` of the training rows, and as many people as any analysis does.
    """
    training = study.part("train")
    excluded = matching([*settings.exclude, *training.identifiers], training.columns())
    columns = [c for c in matching(settings.columns, training.columns()) if c not in excluded]
    candidates = [pair for column in columns for pair in _conditions(column, training)]
    shares = [np.mean(evaluate(condition, training) == 1) for _, condition in candidates]
    subsets: dict[str, str] = {}
    for position in np.argsort(np.negative(shares), kind="stable"):
        label, condition = candidates[position]
        if shares[position] >= settings.min_share and _has_enough_people(condition, study.cohort):
            name = re.sub(r"[^a-z0-9]+", "_", label.lower()).strip("_")[:60]
            while not name or name in subsets:
                name += "_"
            subsets[name] = condition
    if not subsets:
        raise InputError(
            f"No subset from {', '.join(settings.columns)} holds {settings.min_share:.0%} of rows "
            f"and {MIN_PATIENTS} different people. Columns that identify people make no subsets.",
            public=True,
        )
    return subsets


def _has_enough_people(condition: str, cohort: Cohort) -> bool:
    return people_in(evaluate(condition, cohort) == 1, cohort.people) >= MIN_PATIENTS


def _conditions(column: str, cohort: Cohort) -> list[tuple[str, str]]:
    if holds_numbers(cohort.column(column)):
        return [(column, f"`{column}` >= 1")]
    return [(label, f"`{column}` == {label!r}") for label in cohort.labels(column).categories]


def take_subset(study: Study, condition: str) -> Study:
    """Return the rows that meet a condition, each in its part of the whole analysis's split."""
    subset = study.take(np.flatnonzero(evaluate(condition, study.cohort) == 1))
    conditions = [*study.cohort.selected_by, condition]
    return replace(subset, cohort=replace(subset.cohort, selected_by=conditions))
