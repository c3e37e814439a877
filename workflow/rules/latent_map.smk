# latent_map: reduce profiles, train and score networks, choose a map and describe it.
# Each rule takes its inputs, outputs and settings from the method's steps.py.

step = Wiring(plan, "latent_map", "reduce_profiles")


rule reduce_profiles:
    """Reduce each patient to a worst-status row, scale it, and fill in missing features."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **LIGHT,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "latent_map", "train_latent_slice")


rule train_latent_slice:
    """Train a slice of the grid as one stacked model, keeping every checkpoint."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **ON_GPU,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "latent_map", "lay_out_baselines")


rule lay_out_baselines:
    """Map the held-out patients with PCA, t-SNE and UMAP."""
    input:
        unpack(step.inputs),
        compiled=branch(
            lambda w: "umap" in plan.analysis(w.analysis).baselines,
            then=UMAP_COMPILED,
        ),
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


step = Wiring(plan, "latent_map", "score_latent_slice")


rule score_latent_slice:
    """Score each of a slice's settings on validation patients."""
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


step = Wiring(plan, "latent_map", "train_latent_encoders")


rule train_latent_encoders:
    """Train a few encoders on distances and on the phenotype in focus."""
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


step = Wiring(plan, "latent_map", "choose_latent_map")


rule choose_latent_map:
    """Choose the map that best shows the phenotype, among those that keep distances well enough."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    resources:
        **LIGHT,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "latent_map", "build_latent_model")


rule build_latent_model:
    """Place the training patients on the chosen map, and choose each phenotype's risk model."""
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


step = Wiring(plan, "latent_map", "evaluate_latent_map")


rule evaluate_latent_map:
    """Score the chosen map and its risks on test patients, and describe it."""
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
