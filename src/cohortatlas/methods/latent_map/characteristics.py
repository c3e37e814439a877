"""Table 1 of everyone and of each category.

Categories and phenotypes overlap, nest and add up in ways that only the data show, so the counts
of both tables are checked together, against every sum and difference of those already shown.
"""

import numpy as np
import pandas as pd

from cohortatlas.results.disclosure import SMALLEST_COUNT
from cohortatlas.results.table_one import table_one

ROUNDING = 1e-6
COUNTS = ["known", "count"]


def characteristics(
    columns: pd.DataFrame, status: pd.DataFrame, categories: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Everyone, and each category whose size may be shown beside the rest; both fit to publish."""
    members = status[categories].to_numpy() == 1
    leading = np.column_stack([np.ones(len(columns), bool), members])
    shown = np.array(categories)[_may_be_shown(leading)[1:]].tolist()
    groups, keys = [leading[:, 0]], [("", "all")]
    for name in shown:
        groups += [status[name].to_numpy() == 1, status[name].to_numpy() != 1]
        keys += [(name, "yes"), (name, "no or unknown")]
    matrix, names = columns.to_numpy(float), list(columns)
    rows = table_one(matrix, names, {str(place): mask for place, mask in enumerate(groups)})
    rows[["category", "group"]] = np.repeat(keys, len(names), axis=0)
    is_safe = _safe_counts(matrix, rows[: len(names)], list(status), np.column_stack(groups))
    rows = _without(rows, ~is_safe.reshape(-1, len(COUNTS)))
    by_category = rows[len(names) :].query("feature != category")
    return (
        rows[: len(names)].drop(columns=["category", "group", "smd"]),
        by_category.set_index("category").reset_index(),
    )


def _safe_counts(
    matrix: np.ndarray, everyone: pd.DataFrame, labels: list[str], groups: np.ndarray
) -> np.ndarray:
    """(n_groups, n_features, 2): whether each of the COUNTS may be shown.

    Each variable is checked on top of the groups' sizes and the labels' totals.
    """
    counted = np.stack([~np.isnan(matrix), (matrix == 1) & everyone["count"].notna().to_numpy()], 2)
    totals = counted[:, everyone["feature"].isin(labels)].reshape(len(matrix), -1)
    is_safe = np.ones((groups.shape[1], *counted.shape[1:]), bool)
    for features in everyone.groupby("variable").indices.values():
        if counted[:, features, 0].all() and not counted[:, features, 1].any():
            continue
        cells = (groups[:, :, None, None] & counted[:, None, features]).reshape(len(matrix), -1)
        verdicts = _may_be_shown(np.hstack([groups, totals, cells]))[-cells.shape[1] :]
        is_safe[:, features] = verdicts.reshape(-1, len(features), len(COUNTS))
    return is_safe


def _may_be_shown(counted: np.ndarray) -> np.ndarray:
    """For (n_patients, n_counts), which counts to show, taking them in order.

    If a count differs by a few patients from some sum or difference of those shown, then its
    least-squares residual on them has a sum of squares of at most that many.
    """
    kinds = pd.DataFrame(np.packbits(counted, axis=1)).value_counts(sort=False)
    patterns = np.unpackbits(kinds.index.to_frame().to_numpy(np.uint8), 1, counted.shape[1])
    vectors = patterns.T * np.sqrt(kinds.to_numpy())
    basis, is_safe = vectors[:0], []
    for vector in vectors:
        residual = vector - (basis @ vector) @ basis
        squares = residual @ residual
        if is_new := squares > SMALLEST_COUNT - 1 + ROUNDING:
            basis = np.vstack([basis, residual / np.sqrt(squares)])
        is_safe.append(is_new or squares < ROUNDING)
    return np.array(is_safe)


def _without(rows: pd.DataFrame, withheld: np.ndarray) -> pd.DataFrame:
    """Blank the withheld COUNTS, and whatever would lead back to them."""
    is_flag = rows["count"].notna()
    rows = rows.astype({"known": "Int64"}).assign(withheld=withheld.any(axis=1))
    rows[COUNTS] = rows[COUNTS].mask(withheld)
    rows.loc[is_flag & rows["withheld"], "mean"] = np.nan
    either_side = rows.groupby(["category", "feature"])["withheld"].transform("any")
    rows["smd"] = rows["smd"].where(np.isfinite(rows["smd"]) & ~(is_flag & either_side))
    return rows
