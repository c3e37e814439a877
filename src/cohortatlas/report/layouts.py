"""Tables as a reader is shown them, on a page or in a manuscript."""

import pandas as pd

from cohortatlas.describe.findings import Table, note_of
from cohortatlas.describe.glossary import as_labelled
from cohortatlas.describe.table_one import EVERYONE
from cohortatlas.report.columns import BLANK, Column, cell, columns_of


def laid_out(table: Table) -> list[Column]:
    """Word a table's columns. The study's Table 1 gets a column for each group, as journals print it."""
    rows = as_labelled(table.rows)
    return _table_one(rows) if table.name == "table_one" and len(rows) else columns_of(rows)


def _table_one(rows: pd.DataFrame) -> list[Column]:
    groups = dict(list(rows.groupby("group", sort=False)))
    everyone = next(iter(groups.values()))

    def column(heading: str, kind: str, cells: list[str]) -> Column:
        return Column(heading, kind, cells, [""] * len(cells))

    columns = [column("Characteristic", "long text", everyone["feature"].tolist())]
    for name, own in groups.items():
        size = f"(n = {_count(own.iloc[0], 'n')})".replace("= ≤", "≤ ")
        heading = f"{'All' if name == EVERYONE else name} {size}"
        columns.append(column(heading, "summary", [_summary(row) for _, row in own.iterrows()]))
    missing = [_count(row, "missing") for _, row in everyone.iterrows()]
    return [*columns, column("Missing", "number", missing)]


def _count(row: pd.Series, name: str) -> str:
    return note_of(row, name) or cell(row[name] if pd.isna(row[name]) else int(row[name]))


def _summary(row: pd.Series) -> str:
    """Word a feature as `n (%)` or as `median [q1, q3]`."""
    if pd.notna(row["count"]) or note_of(row, "count"):
        share = note_of(row, "mean") or (f"{row['mean']:.1%}" if pd.notna(row["mean"]) else "")
        return f"{_count(row, 'count')} ({share})" if share else _count(row, "count")
    if pd.isna(row["median"]):
        return BLANK
    median, low, high = (
        f"{row[name]:,.4g}" if abs(row[name]) < 1e4 else cell(row[name])
        for name in ("median", "q1", "q3")
    )
    return median if pd.isna(row["q1"]) else f"{median} [{low}, {high}]"
