"""The config as the rules see it: functions from wildcards to a job's inputs and settings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.config.parse import Config
from cohortatlas.dag import DAG_ROOT
from cohortatlas.dag.paths import cohort_file
from cohortatlas.dag.sources import contents_of, digest_of, source_of
from cohortatlas.io.layouts import with_layout
from cohortatlas.methods import declared
from cohortatlas.pipeline.describing import names_outcomes
from cohortatlas.pipeline.design import Design
from cohortatlas.pipeline.folders import SUBSET_MARK
from cohortatlas.pipeline.labelling import glossary_of
from cohortatlas.settings.shared import Analysis
from cohortatlas.simulate.files import with_simulated_tables

Wildcards = Any
_REPORTING = ("model", "report.figures", "report.private_figures")


@dataclass(frozen=True)
class Plan:
    """A checked config, with the lookups that rules need."""

    config: Config

    def analysis(self, name: str) -> Analysis:
        """Return the settings of an analysis, or of the one that a subset belongs to."""
        return self.config.analyses[name.partition(SUBSET_MARK)[0]]

    def cohort(self, name: str) -> CohortSpec:
        """Return a cohort's spec, with the tables that its layout or simulator gives it."""
        folder = cohort_file("simulated").format(cohort=name)
        return with_simulated_tables(with_layout(self.config.cohorts[name]), folder)

    def of_method(self, method: str | None = None) -> str:
        """Return a wildcard constraint: the analyses, or their subsets, in which a model is fitted."""
        return _any_of(
            re.escape(name) + (rf"\{SUBSET_MARK}\w+" if analysis.subsets else "")
            for name, analysis in self.config.analyses.items()
            if method in (None, analysis.method)
        )

    def whole_analyses(self, *, fanned_out: bool = False) -> str:
        """Return a wildcard constraint: the analyses as the config names them."""
        analyses = self.config.analyses.items()
        return _any_of(re.escape(name) for name, a in analyses if a.subsets or not fanned_out)

    def settings(self, *steps: type[BaseModel]) -> Callable[[Wildcards], dict[str, Any]]:
        """Return a `params` function for the analysis's values of these classes' fields."""
        fields = {field for step in steps for field in step.model_fields}
        return lambda w: self.analysis(w.analysis).model_dump(mode="json", include=fields)

    def of_cohort(self, name: str) -> Callable[[Wildcards], str]:
        """Return an input function for a file of the analysis's cohort."""
        return lambda w: cohort_file(name).format(cohort=self.analysis(w.analysis).cohort)

    def shared_steps(self, name: str) -> list[str]:
        """Return which findings of the shared steps join the analysis's own."""
        analysis = self.analysis(name)
        needed = {"outcomes": names_outcomes(analysis), "validation": analysis.is_validated()}
        return ["overview", *(step for step, is_needed in needed.items() if is_needed)]

    def design(self, name: str) -> str:
        """Return, as text, the settings by which the analysis's model is validated."""
        analysis = self.analysis(name)
        return Design.of(analysis, self.cohort(analysis.cohort)).model_dump_json()

    def of_other_cohorts(self, name: str) -> Callable[[Wildcards], list[str]]:
        """Return an input function for a file of each cohort that the analysis is validated on."""
        pattern = cohort_file(name)
        return lambda w: [pattern.format(cohort=c) for c in self.analysis(w.analysis).validate_on]

    def validating_source_of(self, script: str) -> Callable[[Wildcards], str]:
        """Return a `params` function for the code of validation, which may fit the method afresh."""

        def source(wildcards: Wildcards) -> str:
            method = self.analysis(wildcards.analysis).method
            steps = [step.module for step in declared(method).steps]
            return source_of(script, _module(method, "model"), *steps)

        return source

    def glossary(self, name: str) -> str:
        """Return the analysis's labels and cluster names, as JSON."""
        analysis = self.analysis(name)
        return glossary_of(self.cohort(analysis.cohort), analysis).to_json()

    def own_files(self, cohort: str) -> list[Path]:
        """Return the user's files behind a cohort; none if it is simulated."""
        spec = self.cohort(cohort)
        return [] if spec.simulate else spec.files()

    def modules_of(self, names: Iterable[str]) -> list[str]:
        """Return the modules of the methods' own that these analyses run."""
        modules = []
        for method in dict.fromkeys(self.analysis(name).method for name in names):
            modules += [m for s in declared(method).steps for m in (s.module, *s.late_imports)]
            modules += [_module(method, own) for own in _REPORTING]
        return modules

    def fingerprint(self, name: str) -> str:
        """Return a digest of all the settings, data and code from which an analysis is made."""
        config, analysis = self.config, self.analysis(name)
        cohorts = [analysis.cohort, *analysis.validate_on]
        settings = [analysis, *map(self.cohort, cohorts), config.disclosure, config.figures]
        files = [file for cohort in cohorts for file in self.own_files(cohort)]
        modules = self.modules_of([name])
        scripts = sorted((DAG_ROOT / "scripts").rglob("*.py"))
        return digest_of(
            [
                config.seed,
                self.glossary(name),
                [own.model_dump(mode="json") for own in settings],
                contents_of([*files, *analysis.files()]),
                [source_of(None, *modules), *(source_of(str(script)) for script in scripts)],
            ]
        )

    def about(self, name: str) -> dict[str, Any]:
        """Return what summary.json says of an analysis beside its findings."""
        analysis = self.analysis(name)
        simulated = self.config.cohorts[analysis.cohort].simulate is not None
        return {"method": analysis.method, "cohort": analysis.cohort, "simulated": simulated}

    def method_source(self, script: str, module: str) -> Callable[[Wildcards], str]:
        """Return a `params` function for the code of a shared script that calls a method's module."""
        return lambda w: source_of(script, _module(self.analysis(w.analysis).method, module))


def _module(method: str, module: str) -> str:
    return f"cohortatlas.methods.{method}.{module}"


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"
