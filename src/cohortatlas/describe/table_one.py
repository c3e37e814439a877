"""Table 1: each group's characteristics, with standardised differences from everyone else."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.values import is_flag

QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
BOX_QUANTILES = {"p5": 0.05, **QUARTILES, "p95": 0.95}


def table_one(
    matrix: np.ndarray, features: list[str], groups: dict[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each group and feature. Yes/no features get a count, others their quartiles.

    `matrix` is (n_patients, n_features) with NaN for gaps; groups are masks, and may overlap. A
    category's feature is named `variable: category`.
    """
    members = np.array(list(groups.values()))
    weights, names = members.astype(float), ["known", "count", "mean", *QUARTILES, "smd"]
    values = np.empty((len(groups), len(features), len(names)))
    for position, column in enumerate(matrix.T):
        values[:, position] = _describe(column.astype(float), members, weights)
    rows = pd.DataFrame(
        {
            "group": np.repeat(list(groups), len(features)),
            "variable": [feature.partition(": ")[0] for feature in features] * len(groups),
            "feature": features * len(groups),
            "n": members.sum(axis=1).repeat(len(features)),
        }
    )
    rows[names] = values.reshape(-1, len(names))
    return rows.astype({"known": int, "count": "Int64"})


def quantiles(values: np.ndarray, shares: dict[str, float]) -> np.ndarray:
    known = values[~np.isnan(values)]
    return np.quantile(known if len(known) else [np.nan], list(shares.values()))


def rounded_means(means: np.ndarray, values: np.ndarray) -> np.ndarray:
    """To three digits, or to the second of the values' standard deviation where that is finer, as
    for years or pH. The digits of an exact mean would tell how many patients it is of."""
    if not (spread := np.nanstd(values)):
        return means
    sizes = np.fmin(np.abs(means), 10 * spread)
    scale = 10 ** (2 - np.floor(np.log10(np.where(sizes > 0, sizes, 1))))
    return np.round(means * scale) / scale


def _describe(values: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(n_groups, 7): known, count, mean, the quartiles and the standardised difference."""
    known = ~np.isnan(values)
    is_number = not is_flag(values)
    centre = np.nanmedian(values) if is_number else 0
    centred = np.where(known, values - centre, 0)
    powers = np.array([known, centred, centred**2])
    inside = powers @ weights.T
    n, sums, squares = np.stack([inside, powers.sum(axis=1)[:, None] - inside], axis=1)
    # What nobody in a group has is NaN, which needs no warning.
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums / np.where(n > 0, n, np.nan)
        variance = np.maximum(squares / n - means**2, 0).mean(axis=0)
        difference = (means[0] - means[1]) / np.sqrt(variance)
    count, mean, spread = sums[0], means[0], np.full((len(members), len(QUARTILES)), np.nan)
    if is_number:
        count, mean = count * np.nan, rounded_means(mean + centre, values)
        spread = np.array([quantiles(values[rows], QUARTILES) for rows in members])
    return np.column_stack([n[0], count, mean, spread, difference.round(2)])
