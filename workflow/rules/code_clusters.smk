# code_clusters: train the autoencoders, map the latent space, and find the clusters in it.

from cohortatlas.methods.code_clusters import settings as coded


rule train_code_networks:
    """Train the grid of autoencoders, choose one, and refit it to new samples."""
    input:
        study=STUDY,
        balanced=BALANCED,
    output:
        learned=directory(work("networks")),
    log:
        log_file("train_networks"),
    wildcard_constraints:
        analysis=plan.of_method("code_clusters"),
    resources:
        **ON_GPU,
    params:
        settings=plan.settings(coded.NetworkSettings),
        code=source_of("code_clusters/train.py"),
    script:
        "../../scripts/code_clusters/train.py"


rule lay_out_codes:
    """Map the chosen latent space, and those it is compared with, by t-SNE."""
    input:
        study=STUDY,
        learned=work("networks"),
    output:
        maps=directory(work("tsne")),
    log:
        log_file("lay_out"),
    wildcard_constraints:
        analysis=plan.of_method("code_clusters"),
    resources:
        **ON_GPU,
    params:
        settings=plan.settings(coded.MapSettings),
        code=source_of("code_clusters/lay_out.py"),
    script:
        "../../scripts/code_clusters/lay_out.py"


rule choose_code_clusters:
    """Sweep k, refine the clusters, and choose among them on validation patients."""
    input:
        study=STUDY,
        learned=work("networks"),
        maps=work("tsne"),
    output:
        model=directory(MODEL),
        choice=directory(work("subtypes")),
    log:
        log_file("choose"),
    wildcard_constraints:
        analysis=plan.of_method("code_clusters"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(coded.ChoiceSettings),
        code=source_of("code_clusters/choose.py"),
    script:
        "../../scripts/code_clusters/choose.py"


rule evaluate_code_clusters:
    """Measure stability on test patients, compare representations, and describe the clusters."""
    input:
        study=STUDY,
        learned=work("networks"),
        maps=work("tsne"),
        choice=work("subtypes"),
        model=MODEL,
    output:
        findings=directory(FINDINGS),
    log:
        log_file("evaluate"),
    wildcard_constraints:
        analysis=plan.of_method("code_clusters"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(coded.MethodSettings),
        code=source_of("code_clusters/evaluate.py"),
    script:
        "../../scripts/code_clusters/evaluate.py"
