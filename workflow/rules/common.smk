# The checked config, and the names that every rule file uses.

import json
import sys
from pathlib import Path

from cohortatlas.config.parse import parse_config
from cohortatlas.dag.devices import device_behind
from cohortatlas.dag.order import DATA_PRIORITY
from cohortatlas.dag.paths import BALANCED, FINDINGS, MODEL, PATIENTS, STUDY, SUBSETS
from cohortatlas.dag.paths import STUDY_IDS, cohort_file, log_file, private, public, work
from cohortatlas.dag.plan import SUBSET_MARK, Plan
from cohortatlas.dag.resources import HEAVY, LIGHT, on_gpu, simulating, threads_by_size
from cohortatlas.dag.sources import contents_of, source_of
from cohortatlas.errors import InputError

try:
    plan = Plan(parse_config(config, check_files=workflow.is_main_process))
except InputError as error:
    sys.exit(str(error))

ON_GPU = on_gpu(workflow.resource_settings.default_resources)
UMAP_COMPILED = PRIVATE / "_cache/umap_compiled"
SIMULATING = simulating(lambda w: plan.cohort(w.cohort).simulate)


wildcard_constraints:
    analysis=r"[A-Za-z0-9][\w.-]*",
    cohort=r"[\w-]+",


def own_files(cohort):
    spec = plan.cohort(cohort)
    return [] if spec.simulate else spec.files()


def cohort_inputs(cohort):
    return own_files(cohort) or cohort_file("simulated").format(cohort=cohort)


def subsets_of(analysis):
    """The names of an analysis's subsets, which are known only once its cohort has been read."""
    if not plan.analysis(analysis).subsets:
        return []
    listing = Path(checkpoints.find_subsets.get(analysis=analysis).output[0])
    return [f"{analysis}{SUBSET_MARK}{name}" for name in json.loads(listing.read_text())]


def sections():
    """Every analysis, each followed by its subsets."""
    return [name for whole in plan.config.analyses for name in (whole, *subsets_of(whole))]


def fitted_sections():
    """An analysis that fans out has models and figures only in its subsets."""
    return [name for whole in plan.config.analyses for name in subsets_of(whole) or [whole]]


def studies_up_to(wildcards):
    """The ids of the sections whose counts this one's could be subtracted from, then its own."""
    name = wildcards.analysis
    whole = name.partition(SUBSET_MARK)[0]
    earlier = [s for other in plan.selected_before(whole) for s in subsets_of(other) or [other]]
    if name != whole:
        earlier += subsets_of(whole)[: subsets_of(whole).index(name)]
    return expand(STUDY_IDS, analysis=[*earlier, name])


def in_every_section(pattern):
    return lambda _: expand(pattern, analysis=sections())


def in_every_fitted_section(pattern):
    return lambda _: expand(pattern, analysis=fitted_sections())
