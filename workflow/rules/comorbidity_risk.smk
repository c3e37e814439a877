# comorbidity_risk: find the groups, model each, combine them into one risk, and test it.
# Each rule takes its inputs, outputs and settings from the method's steps.py.

step = Wiring(plan, "comorbidity_risk", "search_groups")


rule search_groups:
    """Test every combination of diseases, and keep those that fare worse than their parents."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "comorbidity_risk", "fit_age_band")


rule fit_age_band:
    """Impute, screen, grow a tree and cross-validate it for each kept group of one age band."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "comorbidity_risk", "combine_groups")


rule combine_groups:
    """Fit the smooth risk that combines a patient's age, diseases and measures."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "comorbidity_risk", "evaluate_comorbidity_risk")


rule evaluate_comorbidity_risk:
    """Estimate effects, score the risks on test rows beside two baselines, and confirm the groups."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"
