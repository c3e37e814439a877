"""Which outcomes a method's steps must be told of, to keep them out of its features."""

from cohortatlas.cohort.flags import with_sources
from cohortatlas.cohort.names import matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.settings.outcomes import Describing


def would_be_features(analysis: Describing, spec: CohortSpec) -> list[str]:
    """Return the outcomes' columns that must be kept out of the features.

    No other outcome can change the fit, so naming one reruns none of its steps.
    """
    listed, takes_codes = analysis.candidates(spec)
    barred = [*dict(analysis).get("exclude", []), *spec.outcome_columns()]
    if listed is None:
        barred += [*spec.flags, *filter(None, [spec.death, dict(analysis).get("truth")])]

    def is_at_stake(column: str) -> bool:
        sources = with_sources([column], spec)
        if takes_codes and any(spec.flags[flag].codes for flag in matching(sources, spec.flags)):
            return True
        telling = [flag for flag in spec.flags if matching(sources, with_sources([flag], spec))]
        named = matching(["*"] if listed is None else listed, [*sources, *telling])
        return len(matching(barred, named)) < len(named)

    return sorted(filter(is_at_stake, analysis.outcome_columns()))
