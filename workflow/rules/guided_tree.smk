# guided_tree: screen the features, grow the tree as the decisions file says, and test it.

from cohortatlas.methods.guided_tree import settings as guided


rule screen_features:
    """Keep the training patients, and rank their features by entropy gain."""
    input:
        study=STUDY,
        balanced=BALANCED,
    output:
        training=directory(work("training")),
    log:
        log_file("screen_features"),
    wildcard_constraints:
        analysis=plan.of_method("guided_tree"),
    priority: DATA_PRIORITY
    resources:
        **HEAVY,
    params:
        settings=plan.settings(guided.ScreenSettings),
        code=source_of("guided_tree/screen_features.py"),
    script:
        "../../scripts/guided_tree/screen_features.py"


rule grow_tree:
    """Follow the clinician's decisions, and let the guide decide the other nodes."""
    input:
        training=work("training"),
        decisions=lambda w: plan.analysis(w.analysis).files(),
    output:
        model=directory(MODEL),
        decisions=private("decisions.yaml"),
    log:
        log_file("grow_tree"),
    wildcard_constraints:
        analysis=plan.of_method("guided_tree"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(guided.GuideSettings),
        contents=lambda w: contents_of(plan.analysis(w.analysis).files()),
        code=source_of("guided_tree/grow_tree.py"),
    script:
        "../../scripts/guided_tree/grow_tree.py"


rule evaluate_guided_tree:
    """Score the tree on test patients beside unguided trees, and resample its splits."""
    input:
        study=STUDY,
        training=work("training"),
        model=MODEL,
    output:
        findings=directory(FINDINGS),
    log:
        log_file("evaluate"),
    wildcard_constraints:
        analysis=plan.of_method("guided_tree"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(guided.MethodSettings),
        code=source_of("guided_tree/evaluate.py"),
    script:
        "../../scripts/guided_tree/evaluate.py"
