"""What was known of each patient by a given time, and which outcomes were still open then."""

import ast
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

import numpy as np
import pandas as pd

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.conditions import evaluate
from cohortatlas.cohort.landmark import known_by
from cohortatlas.cohort.names import find, matching
from cohortatlas.settings.expressions import names_in, parse


def is_timed(cohort: Cohort, name: str) -> bool:
    """Return whether a column is a measurement, and only in tables that have a `time`."""
    untimed = [c for table in cohort.spec.measurements if not table.time for c in table.types]
    return cohort.is_measured(name) and not find(name, untimed)


@dataclass(frozen=True)
class Forecast:
    """Tells whose phenotypes were already decided at `as_of`, so that they get no forecast."""

    as_of: float
    conditions: dict[str, str]
    """By phenotype or category, the condition that defines it."""
    flags: dict[str, str]
    """The conditions of the flags that these name."""
    columns: list[str]
    """All that `decided` reads, if they are there."""
    timed: list[str]
    """The measurements whose times say when a condition first held."""
    onsets: dict[str, str]
    """By yes/no column or flag, the column of the times at which it began."""

    def is_dated(self, label: str) -> bool:
        """Return whether the records can tell if the phenotype had begun by `as_of`."""
        columns = self._behind(names_in(self.conditions[label]))
        return all(find(name, [*self.timed, *self.onsets]) for name in columns)

    def decided(self, cohort: Cohort) -> pd.DataFrame:
        """Return for each phenotype whether it held, or could no longer hold, by `as_of`."""
        known = known_by(cohort, self.as_of)
        return pd.DataFrame(
            {
                label: ~self._so_far(parse(condition), known, cohort).isna()
                for label, condition in self.conditions.items()
            },
            range(len(cohort)),
        )

    def undated_cases(self, cohort: Cohort) -> dict[str, np.ndarray]:
        """Return, by column with an onset, who had it at a time that is blank."""
        return {
            name: (cohort.flag(name) == 1) & np.isnan(cohort.earliest(onset))
            for name, onset in self.onsets.items()
        }

    def _so_far(self, node: ast.expr, known: Cohort, whole: Cohort) -> pd.arrays.BooleanArray:
        """Evaluate in three-valued logic, where what has not happened yet is unknown."""
        held = np.zeros(len(known), bool)
        match node:
            case ast.BoolOp(op=op, values=parts):
                truths = (self._so_far(part, known, whole) for part in parts)
                return reduce(and_ if isinstance(op, ast.And) else or_, truths)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self._so_far(operand, known, whole)
            case ast.Name(id=name) if dated := find(name, self.onsets):
                held = self._began(dated, whole)
            case ast.Name(id=name) if flag := find(name, self.flags):
                return self._so_far(parse(self.flags[flag]), known, whole)
            case ast.Name() | ast.Compare() if all(map(known.has, names := names_in(node))):
                if matching(self._behind(names), self.timed):
                    held = evaluate(_text(node), known) == 1
        return pd.arrays.BooleanArray(held, ~held)

    def _behind(self, names: list[str]) -> list[str]:
        """Replace each flag by its columns, unless it has an onset of its own."""
        columns = []
        for name in names:
            flag = None if find(name, self.onsets) else find(name, self.flags)
            columns += self._behind(names_in(self.flags[flag])) if flag else [name]
        return columns

    def _began(self, name: str, cohort: Cohort) -> np.ndarray:
        if not cohort.has(onset := self.onsets[name]):
            return np.zeros(len(cohort), bool)
        # For those without the outcome, such a column may hold the end of follow-up.
        never = cohort.flag(name) == 0 if cohort.has(name) else np.False_
        return (cohort.earliest(onset) <= self.as_of) & ~never


def tells_when(training: Cohort, name: str) -> bool:
    """Return whether a measurement's times tell when it held.

    They do not if a patient's final status is merely repeated on each of their rows.
    """
    if not is_timed(training, name):
        return False
    column = training.column(name).dropna()
    by_patient = column.groupby(level="row")
    if (by_patient.nunique() > 1).any():
        return True
    times = training.measurements.index.to_frame(index=False).groupby("row")["time"].min()
    first_given = column.index.to_frame(index=False).groupby("row")["time"].min()
    return bool((first_given > times[first_given.index]).mean() > 0.5)


def _text(node: ast.expr) -> str:
    """Return a part of a condition as text that `evaluate` reads back."""
    quoted = deepcopy(node)
    for part in ast.walk(quoted):
        if isinstance(part, ast.Name):
            part.id = f"`{part.id}`"
    return ast.unparse(quoted)
