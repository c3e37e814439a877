"""Search for groups of diseases, model each, combine them into one risk, and test it."""

from cohortatlas.methods.comorbidity_risk.settings import (
    GroupSettings,
    MethodSettings,
    PoolSettings,
    TreeSettings,
    band_numbers,
)
from cohortatlas.methods.declaration import FINDINGS, MODEL, STUDY, Method, Step

METHOD = Method(
    (
        Step(
            "search_groups",
            f"{__package__}.fit.search:sample_and_search",
            needs=(STUDY,),
            gives=("sample", "searched"),
            settings=GroupSettings,
        ),
        Step(
            "fit_age_band",
            f"{__package__}.fit.group_models:fit_age_band",
            needs=("sample", "searched"),
            gives=("bands",),
            settings=TreeSettings,
            parts=band_numbers,
        ),
        Step(
            "combine_groups",
            f"{__package__}.fit.combination:combine",
            needs=("sample", "searched", "bands"),
            gives=(MODEL,),
            settings=PoolSettings,
        ),
        Step(
            "evaluate_comorbidity_risk",
            f"{__package__}.report.findings:findings",
            needs=(STUDY, "sample", "searched", MODEL),
            gives=(FINDINGS,),
            settings=MethodSettings,
        ),
    )
)
