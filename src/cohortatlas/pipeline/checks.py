"""Checking an analysis's rows before its method runs."""

from dataclasses import dataclass
from typing import Self

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.features import feature_columns
from cohortatlas.cohort.names import matching
from cohortatlas.settings.shared import Analysis


@dataclass(frozen=True)
class ColumnsUsed:
    """The columns that any step of an analysis will read."""

    named: list[str]
    exclude: list[str]
    every_column: bool

    @classmethod
    def of(cls, analysis: Analysis) -> Self:
        """List them from the analysis's settings."""
        exclude = dict(analysis).get("exclude", [])
        named = [column for column in analysis.columns() if column not in exclude]
        return cls(named, exclude, analysis.takes_every_column())

    def check(self, cohort: Cohort) -> None:
        """Refuse a damaged column now, and not after hours of training."""
        columns = cohort.columns()
        excluded = matching(self.exclude, columns)
        # Asking for a column is what refuses a damaged one.
        for name in matching(self.named, columns):
            if name not in excluded:
                cohort.column(name)
        if self.every_column:
            feature_columns(cohort, None, self.exclude, self.named)
