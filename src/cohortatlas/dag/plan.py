"""The config as the rules see it: functions from wildcards to a job's inputs and settings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import BaseModel

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import Config
from cohortatlas.dag.paths import cohort_file
from cohortatlas.dag.sources import source_of
from cohortatlas.io.layouts import with_layout
from cohortatlas.settings.shared import Analysis
from cohortatlas.simulate.files import with_simulated_tables

SUBSET_MARK = "."
"""Joins an analysis's name to a subset's, as in `complaints.cc_fall`."""

Wildcards = Any


@dataclass(frozen=True)
class Plan:
    config: Config

    def analysis(self, name: str) -> Analysis:
        return self.config.analyses[name.partition(SUBSET_MARK)[0]]

    def cohort(self, name: str) -> CohortSpec:
        folder = cohort_file("simulated").format(cohort=name)
        return with_simulated_tables(with_layout(self.config.cohorts[name]), folder)

    def of_method(self, method: str | None = None) -> str:
        """A wildcard constraint: the analyses, or their subsets, in which a model is fitted."""
        return _any_of(
            re.escape(name) + (rf"\{SUBSET_MARK}\w+" if analysis.subsets else "")
            for name, analysis in self.config.analyses.items()
            if method in (None, analysis.method)
        )

    def whole_analyses(self, *, fanned_out: bool = False) -> str:
        """A wildcard constraint: the analyses as the config names them."""
        analyses = self.config.analyses.items()
        return _any_of(re.escape(name) for name, a in analyses if a.subsets or not fanned_out)

    def settings(self, *steps: type[BaseModel]) -> Callable[[Wildcards], dict[str, Any]]:
        """For `params`: the analysis's values of these classes' fields, and no others."""
        fields = {field for step in steps for field in step.model_fields}
        return lambda w: self.analysis(w.analysis).model_dump(mode="json", include=fields)

    def each(
        self, pattern: str, **choices: Callable[[Any], Iterable[object]]
    ) -> Callable[[Wildcards], list[str]]:
        """For `input`: the pattern at every value that the settings give its wildcards."""

        def files(wildcards: Wildcards) -> list[str]:
            analysis = self.analysis(wildcards.analysis)
            return [
                pattern.format(analysis=wildcards.analysis, **dict(zip(choices, row, strict=True)))
                for row in product(*(values(analysis) for values in choices.values()))
            ]

        return files

    def cohort_of(self, wildcards: Wildcards) -> str:
        return cohort_file("cohort").format(cohort=self.analysis(wildcards.analysis).cohort)

    def ids_of(self, wildcards: Wildcards) -> str:
        return cohort_file("ids.parquet").format(cohort=self.analysis(wildcards.analysis).cohort)

    def selected_before(self, name: str) -> list[str]:
        """The first analysis with each other selection of the same cohort, up to this one's.

        Those of a whole cohort neither give way to others nor need listing.
        """
        selections: dict[str, str] = {}
        for other, analysis in self.config.analyses.items():
            selection = analysis.model_dump(include={"where", "group", "classes", "subsets"})
            selection = {key: value for key, value in selection.items() if value}
            if selection and analysis.cohort == self.analysis(name).cohort:
                selections.setdefault(repr(sorted(selection.items())), other)
                if other == name:
                    first = list(selections).index(repr(sorted(selection.items())))
                    return list(selections.values())[:first]
        return []

    def columns_used(self, name: str) -> dict[str, Any]:
        analysis = self.analysis(name)
        settings = dict(analysis)
        # Other methods choose their default features in a step that itself goes before training.
        every_feature = analysis.method == "stable_clusters" and settings["features"] is None
        exclude = settings.get("exclude", [])
        named = [column for column in analysis.columns() if column not in exclude]
        return {"named": named, "exclude": exclude, "every_feature": every_feature}

    def about(self, name: str) -> dict[str, Any]:
        analysis = self.analysis(name)
        simulated = self.config.cohorts[analysis.cohort].simulate is not None
        return {"method": analysis.method, "cohort": analysis.cohort, "simulated": simulated}

    def method_source(self, script: str, module: str) -> Callable[[Wildcards], str]:
        """For `params`: the fingerprint of a shared script that calls the analysis's method."""
        package = "cohortatlas.methods"
        return lambda w: source_of(script, f"{package}.{self.analysis(w.analysis).method}.{module}")


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"
