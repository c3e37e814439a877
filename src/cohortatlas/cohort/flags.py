"""Yes/no columns that the config derives from codes or conditions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.code_systems import (
    bounds,
    cut,
    is_hierarchical,
    normalise,
    with_both_editions,
)
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.names import find
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.terms.grouper import GROUPS, groups_under
from cohortatlas.errors import InputError


def with_flags(cohort: Cohort, full_codes: Codes, strict: bool = False) -> Cohort:
    """Add the flags in the config's order, so that one can build on another.

    With `strict`, a condition on a value that nobody has is refused.
    """
    matrix = full_codes.matrix
    for name, flag in cohort.spec.flags.items():
        if cohort.has(name):
            raise InputError(
                f"Flag '{name}' has the name of a column. Rename the flag.", public=True
            )
        if flag.score is not None:
            points = (n * evaluate(when, cohort, strict=strict) for when, n in flag.score.items())
            column = pd.Series(sum(points, np.zeros(len(cohort))))
        elif flag.where:
            column = pd.Series(evaluate(flag.where, cohort, strict=strict), dtype="boolean")
        else:
            has_any = matrix @ listed_in(flag.codes or {}, full_codes.vocabulary) > 0
            column = pd.Series(has_any, dtype="boolean")
        cohort = replace(cohort, table=pd.concat([cohort.table, column.rename(name)], axis=1))
    return cohort


def listed_in(stems: Mapping[str, Sequence[str]], vocabulary: pd.DataFrame) -> np.ndarray:
    """Return which codes of the vocabulary lie under the stems of their system."""
    hits = np.zeros(len(vocabulary), bool)
    for system, listed in with_both_editions(stems).items():
        rows = np.flatnonzero(vocabulary["system"] == system)
        codes = vocabulary["code"].iloc[rows]
        if is_hierarchical(system):
            for first, last in (bounds(stem, system) for stem in listed if len(rows)):
                hits[rows] |= codes.between(first, f"{last}~").to_numpy()
        else:
            hits[rows] = codes.isin([normalise(stem, system) for stem in listed])
    return hits


def with_sources(names: Sequence[str], spec: CohortSpec) -> list[str]:
    """Return the columns, and every column from which a flag among them is derived."""
    flags = spec.flags
    found = list(names)
    for name in names:
        if flag := find(name, flags):
            found += with_sources(flags[flag].sources(), spec)
    return found


def codes_behind(names: Sequence[str], cohort: Cohort) -> list[str]:
    """Return keys of the code categories from which any of these columns is derived."""
    flags, vocabulary = cohort.spec.flags, cohort.codes.vocabulary
    levels = {"category", *(table.level for table in cohort.spec.events)}
    is_grouped = any(table.grouper for table in cohort.spec.events)
    stems: dict[str, list[str]] = defaultdict(list)
    for name in filter(None, (find(name, flags) for name in with_sources(names, cohort.spec))):
        for system, listed in with_both_editions(flags[name].codes or {}).items():
            if not is_hierarchical(system):
                stems[system] += listed
                continue
            for ends in (bounds(stem, system) for stem in listed):
                stems[system] += ["-".join(cut(e, system, level) for e in ends) for level in levels]
                stems[GROUPS] += groups_under(*ends, system) if is_grouped else []
    return list(vocabulary.index[listed_in(stems, vocabulary)])
