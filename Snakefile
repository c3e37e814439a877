# cohortatlas: from an EHR extract to maps, clusters, trees and risk models.
# With no --configfile this runs the demo, config/config.yaml.

import os

from cohortatlas.dag import housekeeping
from cohortatlas.dag.console import Console
from cohortatlas.dag.environment import BRIEF, job_prefix
from cohortatlas.dag.job import close_private_folder
from cohortatlas.dag.order import data_first
from cohortatlas.dag.paths import DAG_ROOT, LOGS, PRIVATE, REPORT
from cohortatlas.methods import METHODS

# A user's config replaces the demo's; Snakemake would merge the two.
if not workflow.overwrite_configfiles:

    configfile: DAG_ROOT / "config/config.yaml"


shell.prefix(job_prefix())
if workflow.is_main_process:
    console = Console(logger, workflow.output_settings, brief=BRIEF in os.environ)
    housekeeping.release_dead_locks()


# Used only with --software-deployment-method apptainer.
container: "cohortatlas.sif"


include: "workflow/rules/common.smk"
include: "workflow/rules/cohorts.smk"
include: "workflow/rules/report.smk"


for method in METHODS:

    include: f"workflow/rules/{method}.smk"


rule all:
    default_target: True
    input:
        housekeeping.PAGES,


onstart:
    data_first(workflow.scheduler)
    close_private_folder()
    due = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output}
    housekeeping.withdraw_stale(plan.config.analyses, due)


onsuccess:
    housekeeping.close_private_files()
    console.succeeded()


onerror:
    housekeeping.close_private_files()
    console.failed()
