"""Features by name: `age`, `sex = F`, `pain >= mild`, `icd9cm:250`, as trees and decisions have them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding


def catalogue(coding: Coding) -> pd.DataFrame:
    """Return the `variable`, `label` and `kind` of each column of `values_of`, by name."""
    rows: list[tuple[str, str, str, str]] = []
    for column, levels in coding.levels.items():
        if levels is None:
            rows.append((column, column, column, "number"))
        else:
            rows += [(f"{column} = {v}", column, f"{column} = {v}", "category") for v in levels]
        if levels and column in coding.ranked:
            rows += [(f"{column} >= {v}", column, f"{column} ≥ {v}", "rank") for v in levels[1:]]
    rows += [(code, code, label, "code") for code, label in coding.codes.items()]
    return pd.DataFrame(rows, columns=["name", "variable", "label", "kind"]).set_index("name")


def restricted(coding: Coding, variables: Iterable[str]) -> Coding:
    """Return the coding of only these columns and codes."""
    kept = set(variables)
    return Coding(
        {column: levels for column, levels in coding.levels.items() if column in kept},
        {code: label for code, label in coding.codes.items() if code in kept},
        [column for column in coding.ranked if column in kept],
    )


def values_of(coding: Coding, cohort: Cohort) -> np.ndarray:
    """Return the coding's matrix, with a rank spread into being at each level and then from it on."""
    if not coding.ranked:
        return coding.matrix(cohort)
    blocks = []
    for column, levels in coding.levels.items():
        own = restricted(coding, [column]).matrix(cohort)
        if levels and column in coding.ranked:
            steps = np.arange(len(levels))
            own = np.where(np.isnan(own), np.nan, np.c_[own == steps, own >= steps[1:]])
        blocks.append(own)
    return np.hstack([*blocks, restricted(coding, coding.codes).matrix(cohort)])


def read_features(coding: Coding, cohort: Cohort, names: Sequence[str]) -> np.ndarray:
    """Return (n_patients, n_names) values, NaN if missing. The cohort needs no other column."""
    needed = restricted(coding, catalogue(coding).loc[list(names), "variable"])
    return values_of(needed, cohort)[:, catalogue(needed).index.get_indexer(list(names))]
