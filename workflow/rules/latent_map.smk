# latent_map: reduce profiles, train the grid in slices, score it, choose a map and describe it.

from cohortatlas.methods.latent_map import settings as latent
from cohortatlas.settings.shared import Selection


rule select_unlabelled:
    """Select and split the rows without the flags that only label them, so that editing one of
    those retrains nothing."""
    input:
        lambda w: cohort_inputs(plan.analysis(w.analysis).cohort),
    output:
        study=directory(work("unlabelled_study")),
    log:
        log_file("select_unlabelled"),
    priority: DATA_PRIORITY
    threads: threads_by_size
    resources:
        **HEAVY,
    params:
        spec=lambda w: plan.analysis(w.analysis)
        .unlabelled(plan.cohort(plan.analysis(w.analysis).cohort))
        .model_dump_json(),
        contents=lambda w: contents_of(own_files(plan.analysis(w.analysis).cohort)),
        selection=plan.settings(Selection),
        seed=plan.config.seed,
        code=source_of("latent_map/select_unlabelled.py"),
    script:
        "../../scripts/latent_map/select_unlabelled.py"


rule reduce_profiles:
    """Reduce each patient to a worst-status row, exclude gaps and outliers, and scale."""
    input:
        study=lambda w: STUDY if SUBSET_MARK in w.analysis else work("unlabelled_study"),
    output:
        profiles=directory(work("profiles")),
    log:
        log_file("reduce_profiles"),
    priority: DATA_PRIORITY
    threads: threads_by_size
    resources:
        **LIGHT,
    params:
        settings=lambda w: plan.settings(plan.analysis(w.analysis).profile_step())(w),
        code=source_of("latent_map/reduce_profiles.py"),
    script:
        "../../scripts/latent_map/reduce_profiles.py"


rule train_latent_slice:
    """Train a slice of the grid as one stacked model, keeping every checkpoint."""
    input:
        profiles=work("profiles"),
    output:
        trained=directory(work("slices/{slice}/trained")),
    log:
        log_file("train_slice_{slice}"),
    resources:
        **ON_GPU,
    params:
        settings=plan.settings(latent.GridSettings),
        seed=plan.config.seed,
        code=source_of("latent_map/train_slice.py"),
    script:
        "../../scripts/latent_map/train_slice.py"


rule lay_out_baselines:
    """Map the held-out patients with PCA, t-SNE and UMAP."""
    input:
        profiles=work("profiles"),
        compiled=branch(
            lambda w: "umap" in plan.analysis(w.analysis).baselines,
            then=UMAP_COMPILED,
        ),
    output:
        baselines=directory(work("baselines")),
    log:
        log_file("lay_out_baselines"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(latent.BaselineSettings),
        seed=plan.config.seed,
        code=source_of("latent_map/lay_out_baselines.py"),
    script:
        "../../scripts/latent_map/lay_out_baselines.py"


rule score_latent_slice:
    """Score each of a slice's settings on validation patients."""
    input:
        study=STUDY,
        profiles=work("profiles"),
        trained=work("slices/{slice}/trained"),
    output:
        scores=work("slices/{slice}/scores.parquet"),
    log:
        log_file("score_slice_{slice}"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(latent.PhenotypeSettings),
        code=source_of("latent_map/score_slice.py"),
    script:
        "../../scripts/latent_map/score_slice.py"


rule choose_latent_map:
    """Choose the tightest phenotype among the maps that keep distances well enough."""
    input:
        study=STUDY,
        profiles=work("profiles"),
        baselines=work("baselines"),
        trained=plan.each(work("slices/{slice}/trained"), slice=latent.slice_names),
        scores=plan.each(work("slices/{slice}/scores.parquet"), slice=latent.slice_names),
    output:
        model=directory(MODEL),
        choice=directory(work("map_choice")),
    log:
        log_file("choose"),
    wildcard_constraints:
        analysis=plan.of_method("latent_map"),
    resources:
        **LIGHT,
    params:
        settings=plan.settings(latent.ChoiceSettings),
        code=source_of("latent_map/choose.py"),
    script:
        "../../scripts/latent_map/choose.py"


rule evaluate_latent_map:
    """Score the chosen map and its risks on test patients, and describe it."""
    input:
        study=STUDY,
        profiles=work("profiles"),
        baselines=work("baselines"),
        model=MODEL,
        choice=work("map_choice"),
    output:
        findings=directory(FINDINGS),
    log:
        log_file("evaluate"),
    wildcard_constraints:
        analysis=plan.of_method("latent_map"),
    resources:
        **HEAVY,
    params:
        settings=plan.settings(latent.MethodSettings),
        code=source_of("latent_map/evaluate.py"),
    script:
        "../../scripts/latent_map/evaluate.py"
