# From each method's model and findings to patients' answers, tables, figures and pages.


rule score_patients:
    """Apply the saved model to every selected patient."""
    input:
        model=MODEL,
        study=STUDY,
        ids=plan.ids_of,
    output:
        patients=PATIENTS,
    log:
        log_file("score_patients"),
    threads: threads_by_size
    resources:
        **HEAVY,
    params:
        code=plan.method_source("report/score_patients.py", "model"),
    script:
        "../../scripts/report/score_patients.py"


rule compare_subsets:
    """Put the results of an analysis's subsets side by side."""
    input:
        subsets=SUBSETS,
        findings=lambda w: expand(FINDINGS, analysis=subsets_of(w.analysis)),
    output:
        findings=directory(FINDINGS),
    log:
        log_file("compare_subsets"),
    wildcard_constraints:
        analysis=plan.whole_analyses(fanned_out=True),
    resources:
        **LIGHT,
    params:
        code=source_of("report/compare_subsets.py"),
    script:
        "../../scripts/report/compare_subsets.py"


rule disclose:
    """Withhold small counts, and write the tables and the summary."""
    input:
        findings=FINDINGS,
        ids=plan.ids_of,
        studies=studies_up_to,
    output:
        disclosed=directory(work("disclosed")),
        tables=report(
            directory(public("tables")),
            patterns=["{name}.csv"],
            caption="../report/table.rst",
            category="{analysis}",
            subcategory="Tables",
        ),
        private_tables=directory(private("tables")),
        summary=public("summary.json"),
    log:
        log_file("disclose"),
    resources:
        **LIGHT,
    params:
        about=lambda w, input: plan.about(w.analysis) | {"device": device_behind(input.findings)},
        code=source_of("report/disclose.py"),
    script:
        "../../scripts/report/disclose.py"


rule draw_figures:
    """Draw the report's figures. They see only what disclosure control let through."""
    input:
        disclosed=work("disclosed"),
    output:
        figures=report(
            directory(public("figures")),
            patterns=["{name}.png"],
            caption="../report/figure.rst",
            category="{analysis}",
            subcategory="Figures",
        ),
        captions=directory(work("captions")),
    log:
        log_file("draw_figures"),
    resources:
        **LIGHT,
    params:
        about=lambda w: plan.about(w.analysis),
        dpi=plan.config.figures.dpi,
        code=plan.method_source("report/draw_figures.py", "figures"),
    script:
        "../../scripts/report/draw_figures.py"


rule draw_private_figures:
    """Draw the figures that show individual patients."""
    input:
        study=STUDY,
        model=MODEL,
        patients=PATIENTS,
        findings=FINDINGS,
    output:
        figures=directory(private("figures")),
        captions=directory(work("private_captions")),
    log:
        log_file("draw_private_figures"),
    resources:
        **HEAVY,
    params:
        about=lambda w: plan.about(w.analysis),
        dpi=plan.config.figures.dpi,
        code=plan.method_source("report/draw_private_figures.py", "private_figures"),
    script:
        "../../scripts/report/draw_private_figures.py"


rule figures:
    """Every figure and table of the papers, for the configured analyses."""
    input:
        in_every_section(public("tables")),
        in_every_fitted_section(public("figures")),
        in_every_fitted_section(private("figures")),


COHORTS = sorted({analysis.cohort for analysis in plan.config.analyses.values()})


rule write_pages:
    """Write the report and the researcher's private page, each with a page on the data."""
    input:
        findings=in_every_section(FINDINGS),
        disclosed=in_every_section(work("disclosed")),
        summaries=in_every_section(public("summary.json")),
        tables=in_every_section(public("tables")),
        private_tables=in_every_section(private("tables")),
        patients=in_every_fitted_section(PATIENTS),
        models=in_every_fitted_section(MODEL),
        figures=in_every_fitted_section(public("figures")),
        private_figures=in_every_fitted_section(private("figures")),
        captions=in_every_fitted_section(work("captions")),
        private_captions=in_every_fitted_section(work("private_captions")),
        checked=expand(work("columns_checked"), analysis=plan.config.analyses),
        checksums=expand(cohort_file("checksums.json"), cohort=COHORTS),
        notes=expand(cohort_file("notes"), cohort=COHORTS),
    output:
        report=REPORT / "index.html",
        private=PRIVATE / "index.html",
        data=directory(REPORT / "_data"),
        private_data=directory(PRIVATE / "_data"),
    log:
        LOGS / "write_pages.log",
    resources:
        **LIGHT,
    params:
        sections=lambda _: {name: plan.about(name) for name in sections()},
        fitted=lambda _: fitted_sections(),
        is_simulated={name: bool(plan.config.cohorts[name].simulate) for name in COHORTS},
        seed=plan.config.seed,
        code=source_of("report/write_pages.py"),
    script:
        "../../scripts/report/write_pages.py"
