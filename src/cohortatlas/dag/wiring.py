"""A method's declared step as a rule's inputs, outputs and parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cohortatlas.dag.paths import log_file, work
from cohortatlas.dag.plan import Plan, Wildcards
from cohortatlas.dag.sources import contents_of, source_of
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import MODEL, STUDY, UNLABELLED_STUDY, Step
from cohortatlas.pipeline.folders import SUBSET_MARK


@dataclass(frozen=True)
class Wiring:
    """What the rule of one step gives Snakemake. Each product is a folder in the work folder."""

    plan: Plan
    method: str
    name: str

    @property
    def step(self) -> Step:
        return declared(self.method).step(self.name)

    @property
    def analyses(self) -> str:
        """A wildcard constraint: the sections that this rule may run for."""
        return self.plan.of_method(self.method)

    @property
    def outputs(self) -> dict[str, str]:
        return {name: work(name + "/{part}" * bool(self.step.parts)) for name in self.step.gives}

    @property
    def log(self) -> str:
        return log_file(self.step.name + "_{part}" * bool(self.step.parts))

    @property
    def params(self) -> dict[str, Callable[[Wildcards], object]]:
        """Everything beside its inputs that should rerun the step when it changes."""
        step, analysis = self.step, lambda w: self.plan.analysis(w.analysis)
        return {
            "step": lambda _: step.name,
            "settings": lambda w: step.own_settings(
                analysis(w), self.plan.cohort(analysis(w).cohort)
            ),
            "seed": lambda _: self.plan.config.seed,
            "contents": lambda w: contents_of(analysis(w).files() if step.reads_files else []),
            "code": lambda _: source_of("run_step.py", step.module),
        }

    def inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """Return the paths of what the step needs, by name."""
        # A model folder records the layout of the training files, which the study has.
        needs = [*self.step.needs, *[STUDY] * (MODEL in self.step.gives)]
        inputs: dict[str, Any] = {name: self._paths(name, wildcards) for name in needs}
        if self.step.reads_files:
            inputs["files"] = as_inputs(self.plan.analysis(wildcards.analysis).files())
        return inputs

    def _paths(self, product: str, wildcards: Wildcards) -> str | list[str]:
        section, method = wildcards.analysis, declared(self.method)
        if product == UNLABELLED_STUDY and SUBSET_MARK in section:
            product = STUDY
        folder, maker = work(product).format(analysis=section), method.maker_of(product)
        if maker is None or maker.parts is None:
            return folder
        if method.pairs(self.step, product):
            return f"{folder}/{wildcards.part}"
        return [f"{folder}/{part}" for part in maker.parts(self.plan.analysis(section))]


def as_inputs(files: list[Path]) -> list[Path]:
    """Return the user's files that a rule can name. Snakemake takes braces for wildcards.

    A change to the others still reruns the rule, through its `contents`.
    """
    return [file for file in files if "{" not in str(file)]
