"""How a method declares its steps, once, for the DAG and for `fit` alike.

Steps name their functions as text, so that planning a run imports no numerical library.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.withheld import would_be_features
from cohortatlas.settings.outcomes import Describing

STUDY = "study"
"""The analysis's rows, split by person."""
UNLABELLED_STUDY = "unlabelled_study"
"""The same, but the DAG does not remake it when a flag that only labels patients is edited."""
BALANCED = "balanced"
"""The training rows, undersampled to the smallest class of `group`."""
MODEL = "model"
FINDINGS = "findings"


@dataclass(frozen=True)
class Step:
    """One function call of a method, which the DAG runs as one rule."""

    name: str
    """The rule's name."""
    function: str
    """Such as `cohortatlas.methods.x.fit.layout:lay_out_fold`. It takes the `needs` in order, and
    then by keyword whichever it has of `settings`, `seed`, `part` and `files`. The annotations of
    its first parameters say how to load them from disk."""
    needs: tuple[str, ...]
    """STUDY, UNLABELLED_STUDY, BALANCED, or what earlier steps give. What was made in parts comes
    as a list, or as the matching part if this step has the same `parts`."""
    gives: tuple[str, ...]
    """Names for what the function returns; with several names, it returns a tuple."""
    settings: type[BaseModel] | Callable[[Any], type[BaseModel]] | None = None
    """The class of the settings that it reads, or a function from the analysis to that class.
    A change to any other setting does not rerun the step."""
    parts: Callable[[Any], Iterable[object]] | None = None
    """From the analysis, the folds or slices that can run in parallel."""
    reads_files: bool = False
    """Whether it is given the analysis's own `files`."""
    late_imports: tuple[str, ...] = ()
    """Slow modules that the function imports as it runs. A local run imports them once, ahead."""

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]

    def parts_of(self, analysis: BaseModel) -> list[object]:
        """Return the parts that the step runs in; a lone None if it runs whole."""
        return list(self.parts(analysis)) if self.parts else [None]

    def title(self, part: object = None) -> str:
        """Word the step for a line of progress, as in `lay out fold 2`."""
        return self.name.replace("_", " ") + ("" if part is None else f" {part}")

    def load(self) -> Callable[..., Any]:
        """Import the function, and with it the libraries that it uses."""
        return resolve_name(self.function)

    def settings_class(self, analysis: BaseModel) -> type[BaseModel] | None:
        """Return the class of the settings that this step reads in the analysis."""
        if self.settings is None or isinstance(self.settings, type):
            return self.settings
        return self.settings(analysis)

    def own_settings(self, analysis: BaseModel, cohort: CohortSpec) -> dict[str, Any]:
        """Return the analysis's values of the settings that this step reads."""
        kind = self.settings_class(analysis)
        own = analysis.model_dump(mode="json", include=set(kind.model_fields)) if kind else {}
        if "outcomes" in own and isinstance(analysis, Describing):
            is_last = FINDINGS in self.gives
            own["outcomes"] = (
                analysis.tabulated() if is_last else would_be_features(analysis, cohort)
            )
        return own

    def run(
        self, inputs: list[Any], analysis: Any, own: dict[str, Any], seed: int, part: object
    ) -> dict[str, Any]:
        """Call the function with its `own_settings`, and return what it gives by name."""
        function, kind = self.load(), self.settings_class(analysis)
        offered = {"seed": seed, "part": part}
        if kind:
            offered["settings"] = kind(**own)
        if self.reads_files:
            offered["files"] = analysis.files()
        taken = inspect.signature(function).parameters.keys() & offered.keys()
        returned = function(*inputs, **{name: offered[name] for name in taken})
        return dict(zip(self.gives, returned if len(self.gives) > 1 else [returned], strict=True))


@dataclass(frozen=True)
class Method:
    """A method's steps in order. Between them they give MODEL and FINDINGS."""

    steps: tuple[Step, ...]
    exports: Mapping[str, str] = field(default_factory=dict)
    """Texts that steps give and that the user keeps: the private file's name for each."""

    def step(self, name: str) -> Step:
        """Return the step of this name."""
        return {step.name: step for step in self.steps}[name]

    def maker_of(self, product: str) -> Step | None:
        """Return the step that gives the product, or None if every method is handed it."""
        return next((step for step in self.steps if product in step.gives), None)

    def pairs(self, step: Step, product: str) -> bool:
        """Return whether each part of the step takes only its own part of the product."""
        maker = self.maker_of(product)
        return maker is not None and step.parts is not None and maker.parts is step.parts

    def gathers(self, step: Step, product: str) -> bool:
        """Return whether the step takes every part of the product, as a list."""
        maker = self.maker_of(product)
        return maker is not None and maker.parts not in (None, step.parts)
