# From each method's model and findings to patients' answers, tables and figures.
# These too are written to work folders; dag/publisher.py publishes them once an analysis is finished.

from cohortatlas.dag.paths import OVERVIEW
from cohortatlas.pipeline.labelling import categorical_columns
from cohortatlas.settings.outcomes import Describing


rule score_patients:
    """Apply the saved model to every selected patient, and summarise them for later validation."""
    input:
        model=MODEL,
        study=STUDY,
        ids=plan.of_cohort("ids.parquet"),
        subsets=subsets_of,
    output:
        patients=PATIENTS,
        development=directory(DEVELOPMENT),
    log:
        log_file("score_patients"),
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        design=lambda w: plan.design(w.analysis),
        code=plan.method_source("report/score_patients.py", "model"),
    script:
        "../../scripts/report/score_patients.py"


rule describe_study:
    """Say who was analysed: the flow from the files, Table 1, and the definitions."""
    input:
        study=STUDY,
        model=MODEL,
        patients=PATIENTS,
        ids=plan.of_cohort("ids.parquet"),
        notes=plan.of_cohort("notes"),
    output:
        findings=directory(OVERVIEW),
    log:
        log_file("describe_study"),
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        columns=lambda w: plan.analysis(w.analysis).columns(),
        categorical=lambda w: categorical_columns(plan.cohort(plan.analysis(w.analysis).cohort)),
        code=source_of("report/describe_study.py"),
    script:
        "../../scripts/report/describe_study.py"


rule describe_outcomes:
    """Compare the outcomes of the clusters or leaves, if the analysis names any."""
    input:
        study=STUDY,
        patients=PATIENTS,
    output:
        findings=directory(OUTCOMES),
    log:
        log_file("describe_outcomes"),
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        # As text, since the order of the outcomes matters.
        settings=lambda w: json.dumps(plan.settings(Describing)(w)),
        code=source_of("report/describe_outcomes.py"),
    script:
        "../../scripts/report/describe_outcomes.py"


rule validate_model:
    """Test the model in other cohorts, or in test patients who were chosen by a condition."""
    input:
        model=MODEL,
        development=DEVELOPMENT,
        study=STUDY,
        cohorts=plan.of_other_cohorts("cohort"),
    output:
        findings=directory(VALIDATION),
    log:
        log_file("validate_model"),
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        cohorts=lambda w: plan.analysis(w.analysis).validate_on,
        code=plan.validating_source_of("report/validate_model.py"),
    script:
        "../../scripts/report/validate_model.py"


rule disclose:
    """Suppress and round the report's tables, and write them beside the exact ones."""
    input:
        findings=FINDINGS,
        outcomes=shared_findings("outcomes", OUTCOMES),
        validation=shared_findings("validation", VALIDATION),
        overview=OVERVIEW,
        ids=STUDY_IDS,
        notices=lambda w: work("notices.json").format(analysis=w.analysis.split(SUBSET_MARK)[0]),
    output:
        tables=report(
            directory(TABLES),
            patterns=["report/tables/{name}.csv"],
            caption="../report/table.rst",
            category="{analysis}",
            subcategory="Tables",
        ),
    log:
        log_file("disclose"),
    resources:
        **LIGHT,
    params:
        shared=lambda w: plan.shared_steps(w.analysis),
        glossary=lambda w: plan.glossary(w.analysis),
        about=lambda w: plan.about(w.analysis),
        policy=plan.config.disclosure.model_dump(),
        code=source_of("report/disclose.py"),
    script:
        "../../scripts/report/disclose.py"


rule draw_figures:
    """Draw the report's figures. They see only what disclosure control let through."""
    input:
        tables=TABLES,
    output:
        figures=report(
            directory(FIGURES),
            patterns=["files/{name}.png"],
            caption="../report/figure.rst",
            category="{analysis}",
            subcategory="Figures",
        ),
    log:
        log_file("draw_figures"),
    # Little waits for these last steps, so they fill the cores at the end, the longest first.
    priority: -1
    resources:
        **LIGHT,
    params:
        dpi=plan.config.figures.dpi,
        code=plan.method_source("report/draw_figures.py", "report.figures"),
    script:
        "../../scripts/report/draw_figures.py"


rule draw_private_figures:
    """Draw the figures that show individual patients."""
    input:
        study=STUDY,
        model=MODEL,
        patients=PATIENTS,
        findings=FINDINGS,
        outcomes=shared_findings("outcomes", OUTCOMES),
    output:
        figures=directory(PRIVATE_FIGURES),
    log:
        log_file("draw_private_figures"),
    priority: -2
    resources:
        **HEAVY,
    params:
        dpi=plan.config.figures.dpi,
        glossary=lambda w: plan.glossary(w.analysis),
        code=plan.method_source("report/draw_private_figures.py", "report.private_figures"),
    script:
        "../../scripts/report/draw_private_figures.py"


rule stage_results:
    """Gather an analysis's results, with its subsets side by side, ready to be published."""
    input:
        parts=results_of_sections,
        subsets=lambda w: [SUBSETS] if plan.analysis(w.analysis).subsets else [],
        notes=plan.of_cohort("notes"),
        checksums=plan.of_cohort("checksums.json"),
        other_checksums=plan.of_other_cohorts("checksums.json"),
    output:
        directory(FINISHED),
    log:
        log_file("stage_results"),
    wildcard_constraints:
        analysis=plan.whole_analyses(),
    priority: -3
    localrule: True  # it takes a second, and a cluster's queue far longer
    resources:
        **LIGHT,
    params:
        seed=plan.config.seed,
        policy=plan.config.disclosure.model_dump(),
        fingerprint=lambda w: plan.fingerprint(w.analysis),
        code=source_of("report/stage_results.py"),
    script:
        "../../scripts/report/stage_results.py"


rule publishing_due:
    """Give Snakemake a job when only publishing is left to do, since it ends at once without."""
    output:
        touch(DUE),
    localrule: True
