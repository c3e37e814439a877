# comorbidity_risk: find the groups, model each, combine them into one risk, and test it.

from cohortatlas.methods.comorbidity_risk import settings as comorbidity


rule search_groups:
    """Count every combination of diseases, and keep those that fare worse than their parents."""
    input:
        study=STUDY,
    output:
        sample=directory(work("sample")),
        searched=directory(work("searched")),
    log:
        log_file("search_groups"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(comorbidity.GroupSettings),
        code=source_of("comorbidity_risk/search_groups.py"),
    script:
        "../../scripts/comorbidity_risk/search_groups.py"


rule fit_age_band:
    """Impute, screen, grow a tree and cross-validate it for each kept group of one age band."""
    input:
        sample=work("sample"),
        searched=work("searched"),
    output:
        fits=directory(work("bands/{band}")),
    log:
        log_file("fit_age_band_{band}"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(comorbidity.TreeSettings),
        code=source_of("comorbidity_risk/fit_age_band.py"),
    script:
        "../../scripts/comorbidity_risk/fit_age_band.py"


rule combine_groups:
    """Calibrate each way of combining a patient's groups, and choose one on validation rows."""
    input:
        study=STUDY,
        sample=work("sample"),
        searched=work("searched"),
        bands=plan.each(work("bands/{band}"), band=comorbidity.band_numbers),
    output:
        model=directory(MODEL),
        grid=directory(work("combinations")),
    log:
        log_file("combine_groups"),
    wildcard_constraints:
        analysis=plan.of_method("comorbidity_risk"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(comorbidity.GroupSettings, comorbidity.PoolSettings),
        code=source_of("comorbidity_risk/combine_groups.py"),
    script:
        "../../scripts/comorbidity_risk/combine_groups.py"


rule evaluate_comorbidity_risk:
    """Score the risks on test rows beside two baselines, and confirm the groups."""
    input:
        study=STUDY,
        sample=work("sample"),
        model=MODEL,
        grid=work("combinations"),
    output:
        findings=directory(FINDINGS),
    log:
        log_file("evaluate"),
    wildcard_constraints:
        analysis=plan.of_method("comorbidity_risk"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(comorbidity.MethodSettings),
        code=source_of("comorbidity_risk/evaluate.py"),
    script:
        "../../scripts/comorbidity_risk/evaluate.py"
