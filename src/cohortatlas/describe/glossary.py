"""Showing columns, values and clusters under the labels and names that the config gives them.

Labels are put in after disclosure control. Tables keep the files' own names, which programs read,
and gain a `<column>_label` beside each column in which something has a label.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from cohortatlas.cohort.code_systems import DIAGNOSES
from cohortatlas.cohort.names import find
from cohortatlas.cohort.terms.grouper import group_titles
from cohortatlas.cohort.terms.official import official
from cohortatlas.describe.findings import NOTE, Findings, Table
from cohortatlas.settings.labels import ColumnLabel

LABEL = "_label"
# A column's name counts only as an item of a list or a rule, so that the title of a code such as
# `E11 Type 2 diabetes` is left alone.
_BEFORE = (
    r"(?P<before>^|[(+]\s?|[,;:] "
    r"|\b(?i:and|or|no|not|with|without|of|for|by|from|on|than|more|less|mean|about) )"
)
_AFTER = r"(?=$|[),;.+:]| [=≥≤<>+(\d]| (?:and|or|is|are|has|have|than|with|by|in|at|within)\b)"
_CODE = re.compile(r"(?<![\w.,])(?:[A-Z]\d[0-9A-Z]+|\d+)(?= [^\W\d]| …)")
_PROSE = frozenset({"age", "class", "cluster", "death", "group", "outcome", "risk", "sex", "time"})
"""Words of the report's own sentences, which are not replaced in them; nor is a single letter."""
_OF_THE_GROUP = ("true", "predicted", "class", "group")
_OF_SEX = ("sex", "subgroup")
_STRUCTURAL = ("by", "kind", "code", "measure", "model", "system", "panel", "definition")
"""Columns by whose words figures and programs pick rows."""


@dataclass(frozen=True)
class Glossary:
    """An analysis's labels of columns, and names of clusters."""

    columns: dict[str, ColumnLabel] = field(default_factory=dict)
    clusters: dict[str, str] = field(default_factory=dict)
    """By the cluster's number."""
    sex: str | None = None
    group: str | None = None
    """The columns whose values some tables show without the column's name."""

    def to_json(self) -> str:
        """Write the glossary as text."""
        return TypeAdapter(Glossary).dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Glossary":
        """Read what `to_json` wrote."""
        return TypeAdapter(Glossary).validate_json(text)

    def title(self, column: str, *, unit: bool = True) -> str:
        """Return a column's label, with its unit, or else its name."""
        entry = self.columns.get(find(column, self.columns) or "", ColumnLabel())
        return (entry.label or column) + (f" ({entry.unit})" if unit and entry.unit else "")

    def value(self, column: str | None, value: str) -> str:
        """Return the label of a column's value, or else the value."""
        values = self.columns.get(find(column or "", self.columns) or "", ColumnLabel()).values
        return values.get(find(value, values) or "", value)

    def words(self) -> dict[str, str]:
        """Return the label of each column, and of each value that is a word and not a number."""
        values = {v: label for entry in self.columns.values() for v, label in entry.values.items()}
        words = {value: label for value, label in values.items() if not value[-1:].isdigit()}
        return words | {name: self.title(name) for name in self.columns}

    def phrase(self, text: str, *, is_prose: bool = False) -> str:
        """Return a cell, rule or sentence with the labels of the columns and clusters in it."""

        def column(found: re.Match[str]) -> str:
            is_ours = found["name"].lower() in _PROSE or len(found["name"]) == 1
            if not found["value"] and ((is_prose and is_ours) or _is_in_title(found, is_prose)):
                return found[0]
            title = self.title(found["name"], unit=not is_prose)
            if found["value"]:
                title += found["joint"] + self.value(found["name"], found["value"])
            return found["before"] + title

        def cluster(found: re.Match[str]) -> str:
            name = self.clusters.get(found[1])
            return f"{found[0]} ({name})" if name else found[0]

        text = self._names.sub(column, text) if self.columns else text
        return re.sub(r"\b(?:[Cc]luster|[Ss]tratum) (\d+)\b(?! \()", cluster, text)

    def annotated(self, findings: Findings) -> Findings:
        """Return the findings with labelled sentences, and columns of labels in their tables."""
        if not (self.columns or self.clusters):
            return findings
        summary = dict(findings.summary)
        own = dict(enumerate(summary.get("cluster_names", []), start=1))
        if self.clusters:
            numbers = range(1, max(len(own), *map(int, self.clusters)) + 1)
            summary["cluster_names"] = [self.clusters.get(str(n), own.get(n, "")) for n in numbers]

        def prose(text: str) -> str:
            for number, name in own.items():
                given = self.clusters.get(str(number), name)
                text = text.replace(f"({number}) {name}", f"({number}) {given}")
                text = text.replace(f"{number} ({name})", f"{number} ({given})")
            return self.phrase(text, is_prose=True)

        return replace(
            findings,
            answer=prose(findings.answer),
            trust=list(map(prose, findings.trust)),
            methods=prose(findings.methods),
            analysed=prose(findings.analysed),
            summary=summary,
            tables=[
                replace(table, caption=prose(table.caption), rows=self._with_labels(table))
                for table in findings.tables
            ],
        )

    def for_figures(self, findings: Findings) -> Findings:
        """Return annotated findings with the labels in place of the names, as figures draw them."""
        if not self.columns:
            return findings

        def labelled(value: Any) -> Any:
            if isinstance(value, dict):
                return {self.phrase(key): labelled(inner) for key, inner in value.items()}
            if isinstance(value, list):
                return list(map(labelled, value))
            return self._cell(self.group, value) if isinstance(value, str) else value

        def shown(rows: pd.DataFrame) -> pd.DataFrame:
            return as_labelled(rows, numbers=False).rename(columns=self._heading)

        private = {
            n: shown(self._with_labels(Table(n, "", r))) for n, r in findings.private.items()
        }
        return replace(
            findings,
            summary={name: labelled(value) for name, value in findings.summary.items()},
            tables=[replace(table, rows=shown(table.rows)) for table in findings.tables],
            private=private,
        )

    def file_name(self, name: str) -> str:
        """Return a figure's file name with columns' own names in place of any labels."""
        for column in self.columns:
            name = name.replace(f"_{self.title(column)}", f"_{column}")
        return name

    @cached_property
    def _names(self) -> re.Pattern[str]:
        def any_of(words: Any) -> str:
            return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"

        values = any_of({value for entry in self.columns.values() for value in entry.values})
        valued = rf"(?:(?P<joint>: | = )(?P<value>(?i:{values})))?"
        return re.compile(rf"{_BEFORE}(?P<name>(?i:{any_of(self.columns)})){valued}{_AFTER}")

    def _cell(self, column: str | None, text: str) -> str:
        """Label text that may be a bare value of the column."""
        label = self.value(column, text)
        return self.phrase(text) if label == text else label

    def _heading(self, name: str) -> str:
        """Label the class in a column's name, such as `patients: 1`."""
        start, colon, rest = str(name).partition(": ")
        value = rest.removesuffix(NOTE)
        return f"{start}: {self._cell(self.group, value)}{rest[len(value) :]}" if colon else name

    def _with_labels(self, table: Table) -> pd.DataFrame:
        rows = table.rows.copy()
        if table.name == "clusters" and self.clusters:
            own = rows.pop("name") if "name" in rows else ""
            rows.insert(1, "name", rows["cluster"].astype(str).map(self.clusters).fillna(own))
            return rows
        for name, cells in table.rows.items():
            distinct = [] if name in _STRUCTURAL or name.endswith(NOTE) else cells.dropna().unique()
            if self.clusters and name in _cluster_columns(table):
                words = {c: f"{c} {self.clusters.get(str(c), '')}".strip() for c in distinct}
            else:
                of = self.group if name in _OF_THE_GROUP else self.sex if name in _OF_SEX else None
                words = {c: self._cell(of, c) for c in distinct if isinstance(c, str)}
            if any(str(cell) != word for cell, word in words.items()):
                rows.insert(rows.columns.get_loc(name) + 1, f"{name}{LABEL}", cells.map(words))
        return rows


def _is_in_title(found: re.Match[str], is_prose: bool) -> bool:
    """Return whether what looks like a column's name is part of the title of a code before it."""
    item = re.split(r" \+ |; ", found.string[: found.end()])[-1]
    if re.match(r" [=≥≤<>]", found.string[found.end() :]) or not item.endswith(found[0]):
        return False
    for code in _CODE.finditer(item):
        words = item[code.end() + 1 :].lower()
        built_in = [official(system)["title"].get(code[0], "") for system in DIAGNOSES]
        for title in (*built_in, group_titles().get(code[0], "")):
            # Not the whole title, since a cluster's name may have shortened it.
            if len(words) <= len(title) and found[0].lower() in title.lower():
                return True
        # A user's own titles are not known here, but no rule goes on from a code in these ways.
        joints = ("(",) if is_prose else ("(", "with ", "without ", "of ", "for ")
        is_code = code[0][0].isalpha() or len(code[0]) > 4
        if is_code and found["before"] in joints and not re.search(r"\b(and|or) \(", words):
            return True
    return False


def _cluster_columns(table: Table) -> tuple[str, ...]:
    """Return the columns that hold clusters' numbers, in a table of a clustering method."""
    of_any_table = ("cluster", "division", "term", "reference")
    return (*of_any_table, "group") if table.name == "cluster_characteristics" else of_any_table


def as_labelled(rows: pd.DataFrame, *, numbers: bool = True) -> pd.DataFrame:
    """Return the rows with each column of labels in place of its own column.

    Without `numbers`, clusters keep their numbers, by which figures choose their colours.
    """
    labelled = [name for name in rows if f"{name}{LABEL}" in rows]
    shown = rows.drop(columns=[f"{name}{LABEL}" for name in labelled])
    for name in labelled:
        is_cluster = all(
            label.partition(" ")[0] == str(cell) and str(cell).isdigit()
            for cell, label in rows[[name, f"{name}{LABEL}"]].dropna().drop_duplicates().to_numpy()
        )
        if numbers or not is_cluster:
            shown[name] = rows[f"{name}{LABEL}"]
    return shown
