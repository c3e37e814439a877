"""Table 1: each group's characteristics, with standardised differences from everyone else."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.values import is_flag
from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.stats.counting import PeopleCounter, influential_people

QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
BOX_QUANTILES = {"p5": 0.05, **QUARTILES, "p95": 0.95}
EVERYONE = "all"


def table_one(
    matrix: np.ndarray, features: Sequence[str], groups: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Return a row for each group and feature: a count for yes/no features, else quartiles.

    `matrix` is (n_patients, n_features) with NaN for missing values; groups are masks, and may
    overlap. A category's feature is named `variable: category`.
    """
    members = np.array(list(groups.values()))
    weights, names = members.astype(float), ["known", "count", "mean", *QUARTILES, "smd"]
    values = np.empty((len(groups), len(features), len(names)))
    for position, column in enumerate(matrix.T):
        values[:, position] = _describe(column, members, weights)
    rows = pd.DataFrame(
        {
            "group": np.repeat(list(groups), len(features)),
            "variable": [feature.partition(": ")[0] for feature in features] * len(groups),
            "feature": list(features) * len(groups),
            "n": members.sum(axis=1).repeat(len(features)),
        }
    )
    rows[names] = values.reshape(-1, len(names))
    return rows.astype({"known": int, "count": "Int64"})


def characteristics(
    columns: pd.DataFrame, groups: dict[str, np.ndarray], people: np.ndarray, holders: np.ndarray
) -> tuple[Table, Table]:
    """Return Table 1 of everyone and of the groups, for the caller to name and caption.

    `people` numbers each row's person, and `holders` counts the people who have each column's
    label, as `Labels.holders_of_features` does.
    """
    matrix, masks = columns.to_numpy(), [np.ones(len(columns), bool), *groups.values()]
    rows = table_one(matrix, list(columns), {str(at): mask for at, mask in enumerate(masks)})
    rows["group"] = np.repeat([EVERYONE, *groups], columns.shape[1])
    rows["_holders"] = np.tile(holders, len(masks))
    for name in ("known", "count"):
        rows[f"_rest_{name}"] = np.tile(rows[name][: columns.shape[1]], len(masks)) - rows[name]
    rows = rows.assign(**_people_behind(matrix, np.array(masks), people))
    counts = (
        Count("n", "_people"),
        Count("known", "_people_known"),
        Count("count", "_people_with", "known", "_people_without", rates=("mean",)),
        Count("_rest_known", "_rest_people_known"),
        Count("_rest_count", "_rest_people_with", "_rest_known", "_rest_people_without"),
    )
    estimates = (
        Estimate(("mean",), "_people_mean", "_spread"),
        Estimate(("smd",), "_people_smd", "_unit"),
        *quantile_estimates(QUARTILES),
    )
    rows = rows.assign(_unit=1, **people_behind_quantiles(rows["_people_known"], QUARTILES))
    whole = Table("", "", rows, counts, estimates, "_holders", formula_name(flag_differences))
    everyone = rows[: columns.shape[1]].drop(columns=["group", "smd"])
    return replace(whole, rows=everyone, formula=None), replace(whole, rows=rows[len(everyone) :])


def flag_differences(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Return the smallest standardised differences that the bounds on the counts allow."""
    (low, high), (rest_low, rest_high) = (
        [bound[f"{part}count"] / least[f"{part}known"].where(is_exact) for bound in (least, most)]
        for part in ("", "_rest_")
        for is_exact in [least[f"{part}known"] == most[f"{part}known"]]
    )
    inside = np.minimum(np.maximum(rest_low, low), high).clip(0, 1)
    outside = np.minimum(np.maximum(inside, rest_low), rest_high).clip(0, 1)
    spread = np.sqrt((inside * (1 - inside) + outside * (1 - outside)) / 2)
    return pd.DataFrame({"smd": ((inside - outside) / spread).mask(inside == outside, 0).round(2)})


def quantiles(values: np.ndarray, levels: dict[str, float]) -> np.ndarray:
    """Return the quantiles of the known values; NaN if there are none."""
    known = values[~np.isnan(values)]
    return np.quantile(known if len(known) else [np.nan], list(levels.values()))


def people_behind_quantiles(
    people: np.ndarray | pd.Series, levels: dict[str, float]
) -> dict[str, np.ndarray]:
    """Count the people in each quantile's two tails. With few there, it is an extreme value."""
    return {f"_people_{q}": 2 * min(p, 1 - p) * np.asarray(people) for q, p in levels.items()}


def quantile_estimates(levels: dict[str, float]) -> tuple[Estimate, ...]:
    """Declare quantiles, in a table with `people_behind_quantiles` and the variable's `_spread`."""
    return tuple(Estimate((name,), f"_people_{name}", "_spread") for name in levels)


def _known_and_ones(column: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return which rows have a value and, if the column is yes/no, which of them have yes."""
    if column.dtype == bool:
        return np.ones(len(column), bool), np.ascontiguousarray(column)
    values = column.astype(float)
    return ~np.isnan(values), values == 1 if is_flag(values) else None


def _describe(values: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (n_groups, 7): known, count, mean, the quartiles and the standardised difference."""
    known, ones = _known_and_ones(values)
    is_number, centre = ones is None, 0.0
    if ones is not None:  # counting is many times quicker than summing powers
        sizes, counts = ([np.count_nonzero(m & rows) for m in members] for rows in (known, ones))
        inside = np.array([sizes, counts, counts], float)
        totals = np.array([np.count_nonzero(known), *[np.count_nonzero(ones)] * 2])
    else:
        values = values.astype(float)
        centre = np.nanmedian(values)
        centred = np.where(known, values - centre, 0)
        powers = np.array([known, centred, centred**2])
        inside, totals = powers @ weights.T, powers.sum(axis=1)
    n, sums, squares = np.stack([inside, totals[:, None] - inside], axis=1)
    # What nobody in a group has is NaN, which needs no warning.
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums / np.where(n > 0, n, np.nan)
        variance = np.maximum(squares / n - means**2, 0).mean(axis=0)
        difference = (means[0] - means[1]) / np.sqrt(variance)
    count, mean, spread = sums[0], means[0], np.full((len(members), len(QUARTILES)), np.nan)
    if is_number:
        count, mean = count * np.nan, mean + centre
        spread = np.array([quantiles(values[rows], QUARTILES) for rows in members])
    return np.column_stack([n[0], count, mean, spread, difference.round(2)])


def _people_behind(
    matrix: np.ndarray, members: np.ndarray, people: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the columns that Table 1's declarations name, in the order of its rows."""
    inside, outside = PeopleCounter(members, people), PeopleCounter(~members, people)
    sizes, features = inside(members[0]), []
    for column in matrix.T:
        known, ones = _known_and_ones(column)
        found = {"_people": sizes, "_people_known": inside(known)}
        found["_rest_people_known"] = outside(known)
        if ones is not None:
            for side, rows in (("with", ones), ("without", known & ~ones)):
                found |= {f"_people_{side}": inside(rows), f"_rest_people_{side}": outside(rows)}
        else:
            values = column.astype(float)
            deviations = np.where(known, np.abs(values - np.nanmedian(values)), 0)
            influential = influential_people(deviations, members, inside(deviations > 0))
            found["_people_mean"] = np.fmin(found["_people_known"], influential)
            compared = np.minimum(found["_people_known"], found["_rest_people_known"])
            found["_people_smd"] = np.fmin(compared, influential[0])
            found["_spread"] = np.full(len(members), _spread(values))
        features.append(found)
    names = [
        *(f"{of}people_{part}" for of in ("_", "_rest_") for part in ("known", "with", "without")),
        *("_people", "_people_mean", "_people_smd", "_spread"),
    ]
    absent = np.full(len(members), np.nan)
    return {name: np.transpose([f.get(name, absent) for f in features]).ravel() for name in names}


def _spread(values: np.ndarray) -> float:
    """Return a scale for rounding that an outlier cannot coarsen, nor a quartile vanish in."""
    quartiles = quantiles(values, QUARTILES)
    scales = np.abs([np.nanstd(values), quartiles[2] - quartiles[0], *quartiles])
    return float(scales[scales > 0].min()) if scales.any() else 0
