# stable_clusters: lay out each fold, fit mixtures and latent classes, choose, and give a verdict.
# Each rule takes its inputs, outputs and settings from the method's steps.py.

step = Wiring(plan, "stable_clusters", "lay_out_fold")


rule lay_out_fold:
    """Code, scale and lay out one training fold at every UMAP setting."""
    input:
        unpack(step.inputs),
        compiled=UMAP_COMPILED,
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


step = Wiring(plan, "stable_clusters", "fit_mixtures")


rule fit_mixtures:
    """Fit a mixture for every number of clusters to each of a fold's maps."""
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


step = Wiring(plan, "stable_clusters", "fit_latent_classes")


rule fit_latent_classes:
    """Fit latent class and profile models of every size to a fold's features."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY | holding(copies=0.5),
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "stable_clusters", "choose_stable_clusters")


rule choose_stable_clusters:
    """Choose a division on which the folds agree, and test whether it follows real classes."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    # Only small jobs fit beside it, so it starts while some are left.
    priority: 1
    resources:
        **HEAVY | holding(copies=1.5),
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "stable_clusters", "evaluate_stable_clusters")


rule evaluate_stable_clusters:
    """Measure agreement on test rows and describe the clusters."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **HEAVY | holding(copies=0.5),
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"
