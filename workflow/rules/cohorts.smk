# From files to each analysis's rows. These steps go first, so that bad input shows early.

from dataclasses import asdict

from cohortatlas.dag.locks import records_since
from cohortatlas.cohort.uses import Uses
from cohortatlas.pipeline.checks import ColumnsUsed
from cohortatlas.settings.shared import Grouping, Selection


rule simulate:
    """Write a simulated cohort as ordinary files."""
    input:
        records_since(),
    output:
        directory(cohort_file("simulated")),
    log:
        LOGS / "_cohorts/{cohort}/simulate.log",
    priority: DATA_PRIORITY
    resources:
        **SIMULATING,
    params:
        simulation=lambda w: plan.cohort(w.cohort).simulate.model_dump(),
        seed=plan.config.seed,
        code=source_of("cohorts/simulate.py"),
    script:
        "../../scripts/cohorts/simulate.py"


rule read_cohort:
    """Read, check and join a cohort's tables."""
    input:
        lambda w: cohort_inputs(w.cohort),
        records_since(),
    output:
        cohort=directory(cohort_file("cohort")),
        ids=cohort_file("ids.parquet"),
        checksums=cohort_file("checksums.json"),
        notes=directory(cohort_file("notes")),
    log:
        LOGS / "_cohorts/{cohort}/read.log",
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        spec=lambda w: plan.cohort(w.cohort).model_dump_json(),
        contents=lambda w: contents_of(plan.own_files(w.cohort)),
        code=source_of("cohorts/read.py"),
    script:
        "../../scripts/cohorts/read.py"


rule select_rows:
    """Select an analysis's rows and split them by patient."""
    input:
        cohort=plan.of_cohort("cohort"),
    output:
        study=directory(STUDY),
        ids=STUDY_IDS,
    log:
        log_file("select_rows"),
    wildcard_constraints:
        analysis=plan.whole_analyses(),
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        selection=plan.settings(Selection),
        grouping=plan.settings(Grouping),
        seed=plan.config.seed,
        code=source_of("cohorts/select_rows.py"),
    script:
        "../../scripts/cohorts/select_rows.py"


rule select_unlabelled:
    """Select and split the rows without the flags that only label them, so that editing one of
    those retrains nothing."""
    input:
        lambda w: cohort_inputs(plan.analysis(w.analysis).cohort),
        records_since(),
    output:
        study=directory(UNLABELLED_STUDY),
    log:
        log_file("select_unlabelled"),
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **HEAVY,
    params:
        spec=lambda w: plan.analysis(w.analysis)
        .unlabelled(plan.cohort(plan.analysis(w.analysis).cohort))
        .model_dump_json(),
        contents=lambda w: contents_of(plan.own_files(plan.analysis(w.analysis).cohort)),
        selection=plan.settings(Selection),
        seed=plan.config.seed,
        code=source_of("cohorts/select_unlabelled.py"),
    script:
        "../../scripts/cohorts/select_unlabelled.py"


rule check_columns:
    """Refuse a damaged column now, if any later step will use it, and note what the results'
    reader must know about the data."""
    input:
        study=STUDY,
        notes=plan.of_cohort("notes"),
    output:
        work("notices.json"),
    log:
        log_file("check_columns"),
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **LIGHT,
    params:
        used=lambda w: asdict(ColumnsUsed.of(plan.analysis(w.analysis))),
        uses=lambda w: asdict(
            Uses.of(plan.analysis(w.analysis), plan.cohort(plan.analysis(w.analysis).cohort))
        ),
        code=source_of("cohorts/check_columns.py"),
    script:
        "../../scripts/cohorts/check_columns.py"


checkpoint find_subsets:
    """List the subsets that hold enough of the training rows."""
    input:
        study=STUDY,
    output:
        SUBSETS,
    log:
        log_file("find_subsets"),
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **LIGHT,
    params:
        subsets=lambda w: plan.analysis(w.analysis).subsets.model_dump(),
        code=source_of("cohorts/find_subsets.py"),
    script:
        "../../scripts/cohorts/find_subsets.py"


rule select_subset:
    """Take one subset's rows."""
    input:
        study=STUDY,
        subsets=SUBSETS,
    output:
        study=directory(STUDY.format(analysis=f"{{analysis}}{SUBSET_MARK}{{subset}}")),
        ids=STUDY_IDS.format(analysis=f"{{analysis}}{SUBSET_MARK}{{subset}}"),
    log:
        log_file("select_subset").format(analysis=f"{{analysis}}{SUBSET_MARK}{{subset}}"),
    wildcard_constraints:
        analysis=plan.whole_analyses(fanned_out=True),
        subset=r"\w+",
    threads: SOME_THREADS
    resources:
        **LIGHT,
    params:
        code=source_of("cohorts/select_subset.py"),
    script:
        "../../scripts/cohorts/select_subset.py"


rule undersample:
    """Draw as many training patients from each group as the smallest has."""
    input:
        study=STUDY,
    output:
        rows=directory(BALANCED),
    log:
        log_file("undersample"),
    priority: DATA_PRIORITY
    threads: SOME_THREADS
    resources:
        **LIGHT,
    params:
        group=lambda w: plan.analysis(w.analysis).group,
        code=source_of("cohorts/undersample.py"),
    script:
        "../../scripts/cohorts/undersample.py"
