# cohortatlas: from an EHR extract to maps, clusters, trees and risk models.
# With no --configfile this takes the folder's config.yaml, or else runs the demo.

import sys

from cohortatlas.dag import ctrl_c, demo
from cohortatlas.dag.environment import job_prefix
from cohortatlas.dag.garbage import collect_garbage_rarely
from cohortatlas.dag.locks import release_dead_locks
from cohortatlas.dag.publisher import Publisher
from cohortatlas.dag.workers import start_workers
from cohortatlas.methods import METHODS

collect_garbage_rarely()
if workflow.is_main_process:
    ctrl_c.take_over(lambda: workflow.local_exec)

# A user's config replaces the default; Snakemake would merge the two.
is_config_named = bool(workflow.configfiles)
if not is_config_named:

    configfile: demo.default_config()


config_name = demo.config_name(workflow.configfiles, config)
if config_name == demo.DEMO and is_config_named and demo.holds_other_work(config):

    workdir: demo.SPARE_FOLDER


if config_name == demo.DEMO and demo.holds_other_work(config):
    sys.exit(str(demo.refuse_the_demo()))

# A job in a container has a Python of its own.
is_contained = bool(workflow.deployment_settings.deployment_method)
workers = None if is_contained or workflow.output_settings.dryrun else start_workers()
shell.prefix(job_prefix(workers.launcher if workers else []))
if workflow.is_main_process:
    release_dead_locks()


# Used only with --software-deployment-method apptainer.
container: "cohortatlas.sif"


include: "workflow/rules/common.smk"
include: "workflow/rules/caches.smk"
include: "workflow/rules/cohorts.smk"
include: "workflow/rules/report.smk"


for method in METHODS:

    include: f"workflow/rules/{method}.smk"


publisher = Publisher(plan, config_name, logger)
EVERYTHING = expand(FINISHED, analysis=plan.config.analyses)
# Snakemake would take a finished analysis for current while its checkpoint has yet to run.
EVERYTHING += expand(SUBSETS, analysis=[n for n, a in plan.config.analyses.items() if a.subsets])
if workflow.is_main_process:
    EVERYTHING += publisher.due()


rule all:
    default_target: True
    input:
        EVERYTHING,


rule figures:
    """Every figure and table of the papers, for the configured analyses."""
    input:
        EVERYTHING,


onstart:
    if workers and workflow.local_exec:
        workers.warm_up(plan.modules_of(publisher.unfinished()))
    publisher.start()


onsuccess:
    publisher.finish(succeeded=True)


onerror:
    publisher.finish(succeeded=False)
