# The checked config, and the names that every rule file uses.

import json
import sys
from pathlib import Path

from cohortatlas.config.parse import parse_config
from cohortatlas.config.text import check_text
from cohortatlas.dag.paths import BALANCED, DUE, FIGURES, FINDINGS, FINISHED, LOGS, MODEL, PATIENTS
from cohortatlas.dag.paths import DEVELOPMENT, OUTCOMES, VALIDATION
from cohortatlas.dag.paths import PRIVATE, PRIVATE_FIGURES, STUDY, STUDY_IDS, SUBSETS, TABLES
from cohortatlas.dag.paths import UNLABELLED_STUDY, cohort_file, log_file, work
from cohortatlas.dag.plan import Plan
from cohortatlas.dag.resources import HEAVY, LIGHT, holding, on_gpu
from cohortatlas.dag.resources import sharing_threads, simulating
from cohortatlas.dag.sources import contents_of, source_of
from cohortatlas.dag.wiring import Wiring, as_inputs
from cohortatlas.errors import InputError
from cohortatlas.methods import declared
from cohortatlas.pipeline.folders import SUBSET_MARK

try:
    for path in workflow.configfiles if workflow.is_main_process else ():
        check_text(Path(path))
    plan = Plan(parse_config(config, check_files=workflow.is_main_process))
except InputError as error:
    sys.exit(str(error))

ON_GPU = on_gpu(workflow.resource_settings.default_resources)
SOME_THREADS = sharing_threads(lambda: local_cores())
DATA_PRIORITY = 100
UMAP_COMPILED = PRIVATE / "_cache/umap_compiled"
SIMULATING = simulating(lambda w: plan.cohort(w.cohort).simulate)


wildcard_constraints:
    analysis=r"[A-Za-z0-9][\w.-]*",
    cohort=r"[\w-]+",
    part=r"[^/]+",


def local_cores():
    """Return the cores that all jobs share, or None if they go to a cluster."""
    return workflow.cores if workflow.is_main_process and workflow.local_exec else None


def folders(step):
    """Return the outputs of a method's step."""
    return {name: directory(path) for name, path in step.outputs.items()}


def cohort_inputs(cohort):
    files = plan.own_files(cohort)
    return as_inputs(files) if files else cohort_file("simulated").format(cohort=cohort)


def results_of_sections(wildcards):
    """Return what an analysis publishes. Its subsets are known only once its cohort is read."""
    name, analysis = wildcards.analysis, plan.analysis(wildcards.analysis)
    sections = [name]
    if analysis.subsets:
        listing = Path(checkpoints.find_subsets.get(analysis=name).output[0])
        sections = [f"{name}{SUBSET_MARK}{subset}" for subset in json.loads(listing.read_text())]
    exports = map(work, declared(analysis.method).exports)
    products = [TABLES, FIGURES, PRIVATE_FIGURES, MODEL, DEVELOPMENT, PATIENTS, *exports]
    return expand(products, analysis=sections)


def shared_findings(name, path):
    """Return an input function for a shared step's findings, which an analysis may not need."""
    return lambda w: path.format(**w) if name in plan.shared_steps(w.analysis) else []


def subsets_of(wildcards):
    """Return the file with a subset's condition; nothing for a whole analysis."""
    name, _, subset = wildcards.analysis.partition(SUBSET_MARK)
    return SUBSETS.format(analysis=name) if subset else []
