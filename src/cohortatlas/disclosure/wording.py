"""Putting marked counts, scores and names into words, as a policy allows."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cohortatlas.describe.findings import note_of
from cohortatlas.describe.marks import MARK
from cohortatlas.disclosure.policy import Policy
from cohortatlas.disclosure.tables import coarsened

WITHHELD = "(withheld)"


@dataclass(frozen=True)
class Wording:
    """Words the marks of one set of findings."""

    policy: Policy
    tables: dict[str, pd.DataFrame]
    """The rows that the same reader gets, from which cells are quoted."""
    _stand_ins: dict[str, str] = field(default_factory=dict)

    def text(self, marked: str) -> str:
        """Return the text with every mark put into words."""
        return MARK.sub(lambda mark: self._words(*json.loads(mark[1])), marked)

    def frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with the marks in their cells and column names put into words."""
        rows = rows.copy()
        for name, column in rows.select_dtypes(exclude=["number", "bool"]).items():
            marked = [c for c in column.unique() if isinstance(c, str) and MARK.search(c)]
            if words := {cell: self.text(cell) for cell in marked}:
                rows[name] = column.astype("str").map(words).fillna(column.astype("str"))
        return rows.rename(columns=lambda name: self.text(name) if isinstance(name, str) else name)

    def value(self, value: Any) -> Any:
        """Return a summary's value, in which a lone mark of a number becomes that number."""
        match value:
            case dict():
                return {self.text(name): self.value(inner) for name, inner in value.items()}
            case list() | tuple():
                return list(map(self.value, value))
            case str() if (mark := MARK.fullmatch(value)) and json.loads(mark[1])[0] != "name":
                return self._number(*json.loads(mark[1]))
            case str():
                return self.text(value)
        return value

    def _number(self, kind: str, *contents: Any) -> float | None:
        """Return the number behind a mark, or None if it is withheld."""
        number: Any
        if kind == "cell":
            table, row, column, _ = contents
            rows = self.tables[table]
            is_shown = row in rows.index and not note_of(rows.loc[row], column)
            number = rows.at[row, column] if is_shown else None
        elif kind == "count":
            count, people = contents
            number = None if self.policy.too_few(people) else int(self.policy.rounded(count))
        else:
            number, people, _ = contents
            if not self.policy.is_exact:
                number = coarsened(np.array(number), np.array(people), self.policy)
        return None if pd.isna(number) else np.asarray(number).item()

    def _words(self, kind: str, *contents: Any) -> str:
        if kind == "name":
            text, people = contents
            if not self.policy.too_few(people):
                return self.text(text)
            # Numbered, so that two rare classes stay two rows of a table.
            return self._stand_ins.setdefault(text, f"(withheld {len(self._stand_ins) + 1})")
        if kind == "interval":
            value, low, high = _aligned(list(map(self.text, contents)))
            return value if WITHHELD in (low, high) else f"{value} (95% interval {low} to {high})"
        number = self._number(kind, *contents)
        if kind == "count":
            if number is not None:
                return f"{'about ' * (self.policy.round_to > 1)}{number:,}"
            is_few = self.policy.too_few(contents[0])
            return f"fewer than {self.policy.threshold}" if is_few else "a withheld number of"
        if number is not None:
            return self._formatted(number, contents[-1])
        if kind == "cell" and contents[1] in (rows := self.tables[contents[0]]).index:
            return note_of(rows.loc[contents[1]], contents[2]) or WITHHELD
        return WITHHELD

    def _formatted(self, number: float, style: str) -> str:
        """Format a number, but never pad one that was cut to two decimals back to three."""
        if not self.policy.is_exact and round(number, 2) == number:
            style = re.sub(r"\.[3-9]f", ".2f", style)
        return format(number, style.replace(".", "z.") if "," not in style else style)


def _aligned(numbers: list[str]) -> list[str]:
    """Give an estimate and its interval three decimals if any of them has a third."""
    if not any(re.search(r"\.\d{3}$", number) for number in numbers):
        return numbers
    return [re.sub(r"(\.\d\d)$", r"\g<1>0", number) for number in numbers]
