# code_clusters: train the autoencoders, find the clusters, and map them.
# Each rule takes its inputs, outputs and settings from the method's steps.py.

step = Wiring(plan, "code_clusters", "train_code_networks")


rule train_code_networks:
    """Train the grid of autoencoders, choose one, and refit it to new samples."""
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


step = Wiring(plan, "code_clusters", "choose_code_clusters")


rule choose_code_clusters:
    """Sweep k, refine the clusters, choose among them, and refit them for the verdict."""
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


step = Wiring(plan, "code_clusters", "lay_out_codes")


rule lay_out_codes:
    """Map the clusters, and each latent space, by t-SNE."""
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


step = Wiring(plan, "code_clusters", "evaluate_code_clusters")


rule evaluate_code_clusters:
    """Measure stability on test patients, compare representations, and describe the clusters."""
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
