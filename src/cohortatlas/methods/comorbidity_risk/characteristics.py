"""The table of who was analysed."""

from itertools import combinations

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import UNKNOWN, People
from cohortatlas.methods.comorbidity_risk.follow_up import (
    CENSORED,
    EVENT,
    EVENT_FREE,
    NOT_KNOWN,
    STATUSES,
)
from cohortatlas.methods.comorbidity_risk.nesting import guarded
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.results.disclosure import is_small
from cohortatlas.results.findings import Count, Table

Variable = tuple[np.ndarray, list[str]]
"""Each person's level or UNKNOWN, and the levels' names."""


def characteristics(sample: Sample) -> Table:
    variables, rows, cells = _variables(sample), [], []
    for key, (values, labels) in variables.items():
        counts = np.bincount(values - UNKNOWN, minlength=len(labels) + 1)
        missing = "younger or not known" if key == ("person", "age") else "not known"
        for level, label in [*enumerate(labels), (UNKNOWN, missing)]:
            if n := counts[level - UNKNOWN]:
                rows.append((*key, label, n, n / len(values)))
                cells.append((values, level, n))
    caption = "Everyone analysed, by sex, age, disease, level of each measure, and outcome."
    if len(sample.handful):
        caption += (
            " A few left-out rows are counted too, as the total would give their number away."
        )
    table = Table(
        "characteristics",
        caption,
        pd.DataFrame(rows, columns=["section", "variable", "level", "n", "share"]),
        (Count("n", derived=("share",), adds_up_within=(("section", "variable"),)),),
        paper="Table 1",
    )
    return guarded(table, _nested_differences(cells))


def _variables(sample: Sample) -> dict[tuple[str, str], Variable]:
    coding = sample.coding
    parts = zip(vars(sample.people).values(), vars(sample.handful).values(), strict=True)
    people = People(*map(np.concatenate, parts))
    variables = {
        ("person", "sex"): (people.sex, coding.sexes),
        ("person", "age"): (people.band, coding.band_names),
    }
    for bit, name in enumerate(coding.diseases):
        variables["disease", name] = ((people.diseases >> bit & 1).astype(np.int8), ["no", "yes"])
    for name, levels, count in zip(coding.measures, people.levels.T, coding.n_levels, strict=True):
        variables["measure", name] = (levels, [coding.level_name(name, n) for n in range(count)])
    for name, follow_up in sample.outcomes.items():
        status = np.pad(follow_up.status, (0, len(sample.handful)), constant_values=NOT_KNOWN)
        variables["outcome", name] = _statuses(status)
    return variables


def _statuses(status: np.ndarray) -> Variable:
    """A handful of unknown outcomes join the event-free; alone, they would hide the events too."""
    counts = np.bincount(status, minlength=len(STATUSES))
    if not is_small(counts[[CENSORED, NOT_KNOWN]]).any():
        return status, list(STATUSES)
    others = " or ".join(STATUSES[s] for s in (EVENT_FREE, CENSORED, NOT_KNOWN) if counts[s])
    return (status == EVENT).astype(np.int8), [others, STATUSES[EVENT]]


def _nested_differences(cells: list[tuple[np.ndarray, int, int]]) -> np.ndarray:
    """For each cell, a small difference from an earlier one that holds it or lies in it, or 0."""
    differences = np.zeros(len(cells), int)
    for (_, (a, level_a, n_a)), (row, (b, level_b, n_b)) in combinations(enumerate(cells), 2):
        is_close = is_small(abs(n_a - n_b)) and min(level_a, level_b) >= 0
        if is_close and np.count_nonzero((a == level_a) & (b == level_b)) == min(n_a, n_b):
            differences[row] = abs(n_a - n_b)
    return differences
