"""A table's columns as a page shows them. The CSV files keep every column and digit."""

import numbers
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

BLANK = "–"
LONG_TEXT = 24
"""Letters; a column with longer cells is wrapped."""
SPELLINGS = {
    **{word: word.upper() for word in ("ari", "auc", "bic", "f1", "gmm", "pca", "sd", "smd")},
    **{word: word.capitalize() for word in ("bouldin", "brier", "davies", "jaccard", "ward")},
    **{word: word.capitalize() for word in ("pearson", "procrustes", "spearman")},
}


@dataclass(frozen=True)
class Column:
    heading: str
    kind: str
    """`number`, `text` or `long text`, which are the cells' classes."""
    cells: list[str]
    intervals: list[str]


def columns_of(rows: pd.DataFrame) -> list[Column]:
    """An estimate's `_low` and `_high` join it in one column."""
    # In a Table 1, a feature's name begins with its variable's.
    rows = rows.drop(
        columns=["withheld", "rounded", *["variable"] * ("feature" in rows)], errors="ignore"
    )
    ends = {
        name: pair for name in rows if set(pair := [f"{name}_low", f"{name}_high"]) <= set(rows)
    }
    joined = {end for pair in ends.values() for end in pair}
    return [_column(rows[[name, *ends.get(name, [])]]) for name in rows if name not in joined]


def heading(name: str) -> str:
    return re.sub(r"[^\W_]+", lambda word: SPELLINGS.get(word[0], word[0]), name).replace("_", " ")


def _column(rows: pd.DataFrame) -> Column:
    decimals = _decimals(rows)
    cells, *ends = ([cell(value, decimals) for value in rows[name]] for name in rows)
    intervals = [
        "" if BLANK in pair else "({} to {})".format(*pair) for pair in zip(*ends, strict=True)
    ]
    kind = "number"
    if any(isinstance(value, str) for value in rows.iloc[:, 0]):
        kind = "long text" if max(map(len, cells)) > LONG_TEXT else "text"
    return Column(heading(str(rows.columns[0])), kind, cells, intervals or [""] * len(cells))


def _decimals(rows: pd.DataFrame) -> int | None:
    """Scores and shares line up, with the decimals that they have, up to three."""
    values = rows.select_dtypes("floating").to_numpy(float, na_value=0)
    values = values[np.isfinite(values)]
    if not (np.abs(values) < 10).all():
        return None
    return next(
        (places for places in range(3) if np.allclose(values, values.round(places), 0, 0)), 3
    )


def cell(value: object, decimals: int | None = None) -> str:
    match value:
        case _ if pd.isna(value):
            return BLANK
        case bool() | np.bool_():
            return "yes" if value else "no"
        case numbers.Integral():
            return f"{int(value):,}"
        case float() | np.floating() if np.isinf(value):
            return str(value).replace("inf", "∞")
        case float() | np.floating() if decimals and not 0 < abs(float(value)) < 0.001:
            return f"{value:z.{decimals}f}"
        case float() | np.floating():
            return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:z.3g}"
    return str(value)
