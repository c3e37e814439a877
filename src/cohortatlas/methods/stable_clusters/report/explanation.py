"""Noticing when a cluster is only one variable, or only a pattern of gaps, by another name."""

import numpy as np
import pandas as pd

from cohortatlas.stats.counting import cross_count

MIN_CORRELATION = 0.8
MAX_BINS = 32
MISSING = "which values are missing"


def explanations(matrix: np.ndarray, variables: pd.Series, labels: np.ndarray) -> dict[int, str]:
    """For each cluster that one variable nearly reproduces, that variable.

    `matrix` is coded but not imputed, and `variables` names the source of each of its columns.
    """
    is_missing = np.isnan(matrix)
    binned = {MISSING: _bins(is_missing.sum(axis=1).astype(float))}
    for variable, columns in variables.groupby(variables, sort=False).indices.items():
        if is_missing[:, columns[0]].any():
            binned[f"whether {variable} is missing"] = is_missing[:, columns[0]].astype(int)
        # One-hot columns become the category's number again.
        binned[str(variable)] = _bins(matrix[:, columns] @ np.arange(1, len(columns) + 1))
    correlations = np.array([_correlations(bins, labels) for bins in binned.values()])
    names = list(binned)
    return {
        cluster: names[column.round(2).argmax()]
        for cluster, column in enumerate(correlations.T)
        if column.max() >= MIN_CORRELATION
    }


def _bins(values: np.ndarray) -> np.ndarray:
    """Distinct values or, if they are many, quantile bins; gaps get a bin of their own."""
    edges = np.unique(values[~np.isnan(values)])
    n_bins = int(np.clip(len(values) // 10, 2, MAX_BINS))
    if len(edges) > n_bins:
        edges = np.nanquantile(values, np.linspace(0, 1, n_bins + 1)[1:])
    return np.searchsorted(edges, values)


def _correlations(bins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Matthews' correlation of each cluster with the bins in which it is the majority."""
    k, n = int(labels.max()) + 1, len(labels)
    table = cross_count(bins, labels, bins.max() + 1, k)
    in_bin, size = table.sum(axis=1, keepdims=True), table.sum(axis=0).astype(float)
    claimed = table > in_bin / 2
    hits, guessed = (table * claimed).sum(axis=0), (in_bin * claimed).sum(axis=0)
    spread = np.sqrt(guessed * size * (n - guessed) * (n - size))
    return (n * hits - guessed * size) / np.maximum(spread, 1)
