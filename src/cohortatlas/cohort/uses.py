"""What an analysis of any method takes as its features and as its outcomes."""

from dataclasses import dataclass
from typing import Any, Self

from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis


@dataclass(frozen=True)
class Uses:
    """Read from the settings that methods have in common, by their names."""

    targets: list[str]
    """The columns of the outcomes, or of the classes to be predicted."""
    times: list[str]
    """The outcomes' columns of times."""
    features: list[str] | None
    """Names and patterns; None for every plain column."""
    exclude: list[str]
    takes_codes: bool
    """Whether codes themselves are features."""
    predicts_class: bool
    times_measurements: bool
    """Whether the method has its own rule for when a measurement counts."""
    conditions: list[str]
    """Those among its settings, other than `where`."""
    as_of: float | None = None
    """The time after which no measurement is a feature."""

    @classmethod
    def of(cls, analysis: Analysis, spec: CohortSpec) -> Self:
        """List them from an analysis's settings."""
        own: dict[str, Any] = analysis.model_dump()
        outcomes = own.get("outcomes", {}).values()
        group = type(analysis).model_fields.get("group")
        predicts_class = bool(group and group.is_required())
        targets = [o["event"] for o in outcomes] + own.get("phenotypes", [])
        features, takes_codes = own.get("features"), False
        if isinstance(analysis, Describing):
            features, takes_codes = analysis.candidates(spec)
        takes_codes |= "events" in analysis.needs()
        if "features" not in own:
            features = [*own.get("diseases", []), *own.get("measures", [])]
        categories = own.get("categories", {}).values()
        return cls(
            [*targets, own["group"]] if predicts_class else targets,
            [o["time"] for o in outcomes if o.get("time")] + list(own.get("onset", {}).values()),
            None if features is None else list(features),
            own.get("exclude", []),
            bool(takes_codes and spec.events and own.get("max_codes", 1)),
            predicts_class,
            bool(own.keys() & {"index_time", "phenotypes"}),
            [condition for condition in categories if condition != "none of the others"],
            own.get("as_of"),
        )

    def reads_codes(self, spec: CohortSpec) -> bool:
        """Return whether codes are features, or lie behind a flag that is one."""
        named = with_sources(matching(self.features or [], spec.flags), spec)
        return self.takes_codes or any(spec.flags[n].codes for n in matching(named, spec.flags))
