"""Describing outcomes: the step that follows any method that gives clusters or leaves."""

import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Findings
from cohortatlas.settings.outcomes import Describing
from cohortatlas.settings.shared import Analysis


def names_outcomes(analysis: Analysis) -> bool:
    """Return whether the analysis's clusters or leaves are to be compared by outcomes."""
    return isinstance(analysis, Describing) and bool(analysis.outcomes)


def check_outcomes(study: Study, settings: Describing) -> None:
    """Refuse an outcome or an adjustment that cannot be used, before anything is trained."""
    from cohortatlas.cohort.targets import find_targets
    from cohortatlas.describe.outcomes import adjusters_of, observe

    for target in find_targets(settings.outcomes, study.cohort):
        observe(target, study.cohort)
    adjusters_of(study.cohort, settings.adjust)


def describe_outcomes(study: Study, answers: pd.DataFrame, analysis: Analysis) -> Findings:
    """Compare the outcomes of the clusters or leaves in the study's rows of patients.parquet."""
    # Imported here, since the Snakefile imports this module.
    from cohortatlas.describe.outcome_findings import outcome_findings

    assert isinstance(analysis, Describing)
    # Only a method that chooses its features can keep an outcome's codes out of them.
    reads_all_codes = "features" not in dict(analysis)
    return outcome_findings(study, answers, analysis, reads_all_codes=reads_all_codes)
