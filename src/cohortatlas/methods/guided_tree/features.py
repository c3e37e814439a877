"""Features by name: `age`, `sex = F`, `icd9cm:250`. Trees and decisions files use these names."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding


def catalogue(coding: Coding) -> pd.DataFrame:
    """Return the `variable`, `label` and `kind` of each column of the coding's matrix, by name."""
    rows: list[tuple[str, str, str, str]] = []
    for column, levels in coding.levels.items():
        if levels is None:
            rows.append((column, column, column, "number"))
        else:
            rows += [(f"{column} = {v}", column, f"{column} = {v}", "category") for v in levels]
    rows += [(code, code, label, "code") for code, label in coding.codes.items()]
    return pd.DataFrame(rows, columns=["name", "variable", "label", "kind"]).set_index("name")


def restricted(coding: Coding, variables: Iterable[str]) -> Coding:
    """Return the coding of only these columns and codes."""
    kept = set(variables)
    return Coding(
        {column: levels for column, levels in coding.levels.items() if column in kept},
        {code: label for code, label in coding.codes.items() if code in kept},
    )


def read_features(coding: Coding, cohort: Cohort, names: Sequence[str]) -> np.ndarray:
    """Return (n_patients, n_names) values, NaN if missing. The cohort needs no other column."""
    needed = restricted(coding, catalogue(coding).loc[list(names), "variable"])
    return needed.matrix(cohort)[:, catalogue(needed).index.get_indexer(list(names))]
