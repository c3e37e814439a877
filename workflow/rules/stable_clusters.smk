# stable_clusters: lay out each fold, fit mixtures, choose by agreement, and test for gaps.

from cohortatlas.methods.stable_clusters import settings as stable


rule compile_umap:
    """Compile UMAP's kernels. This takes a minute the first time, and is then cached."""
    output:
        UMAP_COMPILED,
    log:
        LOGS / "compile_umap.log",
    priority: 50
    resources:
        **LIGHT,
    script:
        "../../scripts/stable_clusters/compile_umap.py"


rule lay_out_fold:
    """Code, scale and lay out one training fold at every UMAP setting."""
    input:
        study=STUDY,
        compiled=UMAP_COMPILED,
    output:
        fold=directory(work("folds/{fold}/maps")),
    log:
        log_file("lay_out_fold_{fold}"),
    resources:
        **ON_GPU,
    params:
        settings=plan.settings(stable.MapSettings),
        code=source_of("stable_clusters/lay_out_fold.py"),
    script:
        "../../scripts/stable_clusters/lay_out_fold.py"


rule fit_mixtures:
    """Fit a mixture for every number of clusters to each of a fold's maps."""
    input:
        fold=work("folds/{fold}/maps"),
    output:
        candidates=directory(work("folds/{fold}/candidates")),
    log:
        log_file("fit_mixtures_{fold}"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(stable.MixtureSettings),
        seed=plan.config.seed,
        code=source_of("stable_clusters/fit_mixtures.py"),
    script:
        "../../scripts/stable_clusters/fit_mixtures.py"


rule choose_stable_clusters:
    """Choose the setting on which the folds agree, if its clusters are separated by gaps."""
    input:
        study=STUDY,
        folds=plan.each(work("folds/{fold}/maps"), fold=stable.fold_numbers),
        candidates=plan.each(work("folds/{fold}/candidates"), fold=stable.fold_numbers),
    output:
        model=directory(MODEL),
        choice=directory(work("choice")),
    log:
        log_file("choose"),
    wildcard_constraints:
        analysis=plan.of_method("stable_clusters"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(stable.ChoiceSettings),
        code=source_of("stable_clusters/choose.py"),
    script:
        "../../scripts/stable_clusters/choose.py"


rule evaluate_stable_clusters:
    """Measure agreement on test rows and describe the clusters."""
    input:
        study=STUDY,
        folds=plan.each(work("folds/{fold}/maps"), fold=stable.fold_numbers),
        candidates=plan.each(work("folds/{fold}/candidates"), fold=stable.fold_numbers),
        choice=work("choice"),
    output:
        findings=directory(FINDINGS),
    log:
        log_file("evaluate"),
    wildcard_constraints:
        analysis=plan.of_method("stable_clusters"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(stable.MethodSettings),
        code=source_of("stable_clusters/evaluate.py"),
    script:
        "../../scripts/stable_clusters/evaluate.py"
