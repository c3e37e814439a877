"""The settings by which a model is validated, which its folder keeps."""

from typing import Any

from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.uses import Uses
from cohortatlas.methods import declared
from cohortatlas.methods.declaration import MODEL
from cohortatlas.settings.outcomes import Outcome
from cohortatlas.settings.shared import Analysis, Closed, Names


class Design(Closed):
    """Those of an analysis's settings that another cohort is treated by."""

    where: str | None = None
    subset: str | None = None
    """The condition of the subset, if the analysis ran in several."""
    tests_elsewhere: bool = False
    """Whether the test rows were chosen by a condition, and so are no part of development."""
    group: str | None = None
    outcomes: dict[str, Outcome] = {}
    adjust: Names = []
    conditions: dict[str, str] = {}
    """What each risk is a risk of, where neither the model nor a column's name says."""
    fitting: dict[str, Any] | None = None
    """The settings with which clusters are fitted afresh."""
    takes_codes: bool = False
    """Whether codes themselves may be features."""
    accept_differences: bool = False

    @classmethod
    def of(cls, analysis: Analysis, cohort: CohortSpec, subset: str | None = None) -> "Design":
        """Take them from an analysis."""
        settings = dict(analysis)
        fitting: dict[str, Any] = {}
        if "k" in settings:
            for step in declared(analysis.method).steps:
                fitting |= step.own_settings(analysis, cohort)
                if MODEL in step.gives:
                    break
        is_described = "adjust" in settings
        return cls(
            where=analysis.where,
            subset=subset,
            tests_elsewhere=bool(analysis.split.test_where),
            group=settings.get("group"),
            outcomes=settings["outcomes"] if is_described else {},
            adjust=settings["adjust"] if is_described else [],
            conditions=analysis.risk_conditions(),
            fitting=fitting or None,
            takes_codes=Uses.of(analysis, cohort).takes_codes,
            accept_differences=analysis.accept_differences,
        )
