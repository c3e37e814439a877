# guided_tree: screen the features, grow the tree as the decisions file says, and test it.
# Each rule takes its inputs, outputs and settings from the method's steps.py.

step = Wiring(plan, "guided_tree", "screen_features")


rule screen_features:
    """Keep the training patients, and rank their features by entropy gain."""
    input:
        unpack(step.inputs),
    output:
        **folders(step),
    log:
        step.log,
    wildcard_constraints:
        analysis=step.analyses,
    priority: DATA_PRIORITY
    resources:
        **HEAVY,
    params:
        **step.params,
    script:
        "../../scripts/run_step.py"


step = Wiring(plan, "guided_tree", "grow_tree")


rule grow_tree:
    """Follow the clinician's decisions, and let the guide decide the other nodes."""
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


step = Wiring(plan, "guided_tree", "evaluate_guided_tree")


rule evaluate_guided_tree:
    """Score the tree on test patients beside unguided trees, and resample its splits."""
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
