"""Marks for whatever a text takes from the data, so that each reader's copy can word it.

They work in sentences, captions, cells, column names and the summary, and may nest. A mark that
is a summary's whole value becomes a number.
"""

import json
import re
from collections.abc import Iterable
from typing import SupportsFloat, SupportsInt

from cohortatlas.describe.findings import Table

MARK = re.compile("\ue000(\\[[^\ue000]*?\\])\ue001")
"""A JSON list, its kind first, between two private-use characters."""


def counted(count: SupportsInt, people: SupportsInt) -> str:
    """Mark a count of patients or visits, and how many different people are behind it."""
    return _mark("count", int(count), int(people))


def named(text: str, people: SupportsInt) -> str:
    """Mark text from the data, such as a class or a code, and how many different people have it."""
    return _mark("name", text, int(people))


def scored(value: SupportsFloat, people: SupportsInt, style: str = ".2f") -> str:
    """Mark a score that no table holds, and how many different people it rests on."""
    return _mark("score", float(value), int(people), style)


def quoted(table: Table, row: SupportsInt, column: str, style: str = ".2f") -> str:
    """Mark a table's cell, by its row's position, to be worded as the reader's copy has it."""
    return _mark("cell", table.name, int(row), column, style)


def with_interval(marks: Iterable[str]) -> str:
    """Word a marked estimate with the two marked ends of its 95% interval."""
    return _mark("interval", *marks)


def quoted_with_interval(table: Table, row: SupportsInt, column: str, style: str = ".2f") -> str:
    """Word a table's estimate with the interval in its `_low` and `_high` columns."""
    return with_interval(quoted(table, row, column + end, style) for end in ("", "_low", "_high"))


def _mark(*contents: object) -> str:
    return f"\ue000{json.dumps(contents)}\ue001"
