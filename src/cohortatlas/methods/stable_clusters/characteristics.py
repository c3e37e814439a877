"""Tables 1 and 3. They describe the same patients, so neither may give away the other's cells."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import Coding
from cohortatlas.results.disclosure import SMALLEST_COUNT, is_small
from cohortatlas.results.findings import Table
from cohortatlas.results.table_one import table_one, table_one_counts

POOLED = "(rarest categories)"


def described(coding: Coding, patients: Cohort) -> pd.DataFrame:
    """The coded matrix under its labels, with each variable's rare categories pooled.

    Otherwise a common category would be withheld to hide a rare one, and be the sum of its clusters.
    """
    features = coding.features()
    matrix = pd.DataFrame(coding.matrix(patients), columns=features["label"].tolist())
    by_variable = features.groupby("variable", sort=False).indices
    blocks = [_pooled(matrix.iloc[:, columns], str(name)) for name, columns in by_variable.items()]
    return pd.concat([matrix.iloc[:, :0], *blocks], axis=1)


def _pooled(categories: pd.DataFrame, variable: str) -> pd.DataFrame:
    counts = categories.sum().sort_values(kind="stable")
    if len(counts) < 2 or not is_small(counts.to_numpy()).any():
        return categories
    rare = counts.index[(counts < SMALLEST_COUNT) | (counts.cumsum() - counts < SMALLEST_COUNT)]
    pooled = categories[rare].sum(axis=1, skipna=False).rename(f"{variable}: {POOLED}")
    return pd.concat([categories.drop(columns=rare), pooled], axis=1)


def characteristics(features: pd.DataFrame, labels: np.ndarray, k: int) -> Iterator[Table]:
    matrix, names = features.to_numpy(float), list(features)
    yield Table(
        "characteristics",
        "Characteristics of the test patients: a count for yes/no features, quartiles for others.",
        table_one(matrix, names, {"all": labels >= 0}).drop(columns=["group", "smd"]),
        table_one_counts(disjoint=False, differences=False),
        paper="Table 1",
    )
    if k > 1:
        yield Table(
            "cluster_characteristics",
            "Characteristics by cluster, with standardised differences (smd) from all other patients.",
            table_one(matrix, names, {str(c + 1): labels == c for c in range(k)}),
            table_one_counts(disjoint=True),
            paper="Table 3",
        )
