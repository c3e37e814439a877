"""A table's columns as a page shows them. The CSV files keep every column and digit."""

import numbers
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import NOTE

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
    """Word a table's columns. An estimate's `_low` and `_high` join it in one column."""
    notes = rows.filter(regex=f"{re.escape(NOTE)}$")
    # In a Table 1, a feature's name begins with its variable's.
    unshown = [*notes, "withheld", "rounded", *["variable"] * ("feature" in rows)]
    rows = rows.drop(columns=unshown, errors="ignore")
    if "estimate" in rows:
        rows = rows.rename(columns={"low": "estimate_low", "high": "estimate_high"})
    series = dict(rows.items())
    ends = {
        name: pair for name in rows if set(pair := [f"{name}_low", f"{name}_high"]) <= series.keys()
    }
    joined = {end for pair in ends.values() for end in pair}
    return [
        _column([series[own] for own in (name, *ends.get(name, []))], notes.get(f"{name}{NOTE}"))
        for name in rows
        if name not in joined
    ]


def heading(name: str) -> str:
    """Word a column's name."""
    return re.sub(r"[^\W_]+", lambda word: SPELLINGS.get(word[0], word[0]), name).replace("_", " ")


def _column(parts: list[pd.Series], notes: pd.Series | None) -> Column:
    """Word a column, which the ends of its interval may follow in `parts`."""
    decimals = _decimals(parts)
    cells, *ends = ([cell(value, decimals) for value in part] for part in parts)
    intervals = [
        "" if BLANK in pair else "({} to {})".format(*pair) for pair in zip(*ends, strict=True)
    ]
    if notes is not None:
        cells = [note if pd.notna(note) else text for text, note in zip(cells, notes, strict=True)]
    kind = "number"
    if any(isinstance(value, str) for value in parts[0]):
        kind = "long text" if max(map(len, cells)) > LONG_TEXT else "text"
    return Column(heading(str(parts[0].name)), kind, cells, intervals or [""] * len(cells))


def _decimals(parts: list[pd.Series]) -> int | None:
    """Return the decimals that a column of scores or shares has, up to three."""
    floats = (part for part in parts if pd.api.types.is_float_dtype(part))
    values = np.concatenate([[], *(part.to_numpy(float, na_value=0) for part in floats)])
    values = values[np.isfinite(values)]
    if not (np.abs(values) < 10).all():
        return None
    return next((places for places in range(3) if (values == values.round(places)).all()), 3)


def cell(value: object, decimals: int | None = None) -> str:
    """Word a cell. A number is never padded with digits that it does not have."""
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
            own = next((d for d in range(decimals) if round(float(value), d) == value), decimals)
            return f"{value:z.{own}f}"
        case float() | np.floating():
            return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:z.3g}"
    return str(value)
