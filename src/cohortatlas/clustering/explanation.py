"""Noticing when a cluster is only one variable, or only a pattern of missing values, by another name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import adjusted_rand
from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.stats.counting import cross_count

MIN_CORRELATION = 0.8
RESTATED_ARI, UNAIDED_ARI = 0.85, 0.7
MAX_BINS = 32
MISSING = "which values are missing"


def explanations(matrix: np.ndarray, variables: pd.Series, labels: np.ndarray) -> dict[int, str]:
    """Return, for each cluster that one variable nearly reproduces, that variable.

    `matrix` is coded but not imputed, and `variables` names the source of each of its columns.
    """
    binned = _binned(matrix, variables)
    correlations = np.array([_correlations(bins, labels) for bins in binned.values()])
    names = list(binned)
    return {
        cluster: names[column.round(2).argmax()]
        for cluster, column in enumerate(correlations.T)
        if column.max() >= MIN_CORRELATION
    }


@dataclass(frozen=True)
class Restatements:
    """Prepared once for some patients, then asked about any division of them."""

    matrix: np.ndarray
    """Coded, but not imputed."""
    variables: pd.Series

    def restates_one_column(self, labels: np.ndarray) -> bool:
        """Return whether one variable nearly gives the division, and all the others do not."""
        k = int(labels.max()) + 1
        scores = {
            name: adjusted_rand(
                labels, cross_count(bins, labels, bins.max() + 1, k).argmax(1)[bins]
            )
            for name, bins in self._binned.items()
        }
        name = max(scores, key=scores.__getitem__)
        if scores[name] < RESTATED_ARI:
            return False
        others = self.matrix[:, self.variables != name]
        if name not in set(self.variables) or not others.size:
            return True
        others = np.nan_to_num((others - np.nanmean(others, 0)) / (np.nanstd(others, 0) + 1e-12))
        # Scored on rows that it did not learn from, or enough columns could fit any labels.
        rest = Gaussians.from_labels(others[::2], labels[::2], k, shared=True)
        return adjusted_rand(labels[1::2], rest.labels(others[1::2])) < UNAIDED_ARI

    @cached_property
    def _binned(self) -> dict[str, np.ndarray]:
        return _binned(self.matrix, self.variables)


def _binned(matrix: np.ndarray, variables: pd.Series) -> dict[str, np.ndarray]:
    """Each variable in bins, with whether it is missing and how many values are."""
    is_missing = np.isnan(matrix)
    binned = {MISSING: _bins(is_missing.sum(axis=1).astype(float))}
    for variable, columns in variables.groupby(variables, sort=False).indices.items():
        if is_missing[:, columns[0]].any():
            binned[f"whether {variable} is missing"] = is_missing[:, columns[0]].astype(int)
        # One-hot columns become the category's number again.
        binned[str(variable)] = _bins(matrix[:, columns] @ np.arange(1, len(columns) + 1))
    return binned


def _bins(values: np.ndarray) -> np.ndarray:
    """Distinct values or, if they are many, quantile bins; missing values get a bin of their own."""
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
