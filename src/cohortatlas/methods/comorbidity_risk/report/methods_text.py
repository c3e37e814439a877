"""The Methods paragraph, from the settings that were used."""

import numpy as np

from cohortatlas.methods.comorbidity_risk.fit.follow_up import DIED, PREVALENT
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import MethodSettings


def methods_paragraph(settings: MethodSettings, sample: Sample) -> str:
    """Word how the analysis was done."""
    outcomes = "; ".join(
        f"{name} {outcome.horizon_in_words}"
        + ", with death as a competing risk" * bool(np.any(sample.outcomes[name].status == DIED))
        + ", in patients free of it at the index date"
        * bool(np.any(sample.outcomes[name].status == PREVALENT))
        for name, outcome in sample.definitions.items()
    )
    bands = ", ".join(f"{age:g}" for age in settings.age_bands)
    return (
        f"Patients were split into training, validation and test sets. Outcomes: {outcomes}. Risks "
        "at a horizon are Aalen-Johansen cumulative incidences, "
        "averaged over strata of the hazard of censoring where people of all ages are pooled. "
        "Effects of diseases were estimated "
        f"in all sets together (at most {settings.effect_rows:,} patients) by cause-specific Cox "
        "regression up to the horizon, or by logistic regression for an outcome without times, "
        "crude and adjusted for age, its square, sex and the other diseases. In each stratum of sex "
        f"and age band (from {bands} years), every group of up to {settings.max_diseases} of "
        f"{len(settings.diseases)} diseases with at least {settings.min_group} training patients "
        "was compared with the other members of each parent group by a one-sided log-rank test "
        "stratified by age (of the subdistribution hazard where death competed; Mantel and "
        "Haenszel's test without times), and kept if worse than all of them under Bonferroni "
        f"control ({settings.error_rate:g} for each outcome across strata and sizes). In each kept "
        f"group, {len(settings.measures)} measures were cut into levels, completed by a "
        f"{settings.imputer} imputer, screened by univariate logistic regression (p < "
        f"{settings.screening_p:g}) and given to a Gini tree with at least {settings.min_leaf} "
        f"patients in a leaf; all three steps were repeated in up to {settings.folds} folds, after "
        "Navarro-Cerdán et al. (2023). The risks of groups and nodes were estimated afresh in "
        "validation and test patients. The combined risk is from a discrete-time logistic hazard "
        f"for each cause, fitted to at most {settings.pooled_rows:,} training patients, with natural "
        "cubic splines of age and each measure, indicators of missing measures, sex, diseases, "
        "their interactions with age, and the kept combinations. Penalties were chosen by marginal "
        "likelihood, and intervals are by the delta method. It was scored on test patients, with "
        "inverse probability of censoring weights from a Cox model, beside logistic regression and "
        "gradient boosting on the same inputs."
    )
