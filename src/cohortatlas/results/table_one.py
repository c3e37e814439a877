"""Table 1: each group's characteristics, with standardised differences from everyone else."""

import warnings

import numpy as np
import pandas as pd

from cohortatlas.results.disclosure import is_small, safe_quantiles
from cohortatlas.results.findings import Count

QUARTILES = ("q1", "median", "q3")


def table_one(
    matrix: np.ndarray, features: list[str], groups: dict[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each group and feature. Yes/no features get a count, others their quartiles.

    `matrix` is (n_patients, n_features) with NaN for gaps; groups are masks, and may overlap. A
    category's feature is named `variable: category`.
    """
    is_flag = ((matrix == 0) | (matrix == 1) | np.isnan(matrix)).all(axis=0)
    # Left out in every group, or it would follow from the others' means and the whole's.
    mean_tells = np.any([_few_differ(matrix[members]) for members in groups.values()], axis=0)
    parts = []
    for name, members in groups.items():
        inside = matrix[members]
        quartiles = np.full((len(features), 3), np.nan)
        for column in np.flatnonzero(~is_flag):
            quartiles[column] = safe_quantiles(inside[:, column], [0.25, 0.5, 0.75])
        mean, difference = _mean_and_standardised_difference(inside, matrix[~members])
        known = (~np.isnan(inside)).sum(axis=0)
        # The digits of an exact mean would tell how many patients it is of.
        mean = np.where(is_flag, mean, [float(f"{value:.3g}") for value in mean])
        mean[~is_flag & (is_small(known) | mean_tells)] = np.nan
        telling = is_small(known) | _few_differ(inside) | _few_differ(matrix[~members])
        difference[~is_flag & telling] = np.nan
        part = {
            "group": name,
            "variable": [feature.partition(": ")[0] for feature in features],
            "feature": features,
            "n": len(inside),
            "known": known,
            "count": pd.array(np.where(is_flag, np.nansum(inside, axis=0), np.nan), "Int64"),
            "mean": mean,
            **dict(zip(QUARTILES, quartiles.T, strict=True)),
            "smd": difference.round(2),
        }
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def table_one_counts(*, disjoint: bool, differences: bool = True) -> tuple[Count, ...]:
    """How the table is disclosed. Categories add up to their variable, disjoint groups to the whole.

    Without `differences`, it is a table of everyone that has no `group` or `smd` column.
    """
    totals = (("feature",),) if disjoint else ()
    means = ("mean", "smd") if differences else ("mean",)
    categories = ("group", "variable") if differences else ("variable",)
    return (
        Count("n", adds_up_within=totals),
        Count("known", of="n", adds_up_within=totals),
        Count("count", of="known", derived=means, adds_up_within=(*totals, categories)),
    )


def _mean_and_standardised_difference(
    inside: np.ndarray, outside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # A feature that nobody in a group has is NaN, which needs no warning.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean = np.nanmean(inside, axis=0)
        spread = np.sqrt((np.nanvar(inside, axis=0) + np.nanvar(outside, axis=0)) / 2)
        return mean, (mean - np.nanmean(outside, axis=0)) / spread


def _few_differ(matrix: np.ndarray) -> np.ndarray:
    """Columns in which all but a few patients share one value, so that a mean would count the few."""
    medians = pd.DataFrame(matrix).median().to_numpy()
    return is_small(((matrix < medians) | (matrix > medians)).sum(axis=0))
