# cohortatlas: from an EHR extract to maps, clusters, trees and risk models.
# With no --configfile this runs the demo, config/config.yaml.

import time

from cohortatlas.dag.environment import job_prefix
from cohortatlas.dag.job import failures
from cohortatlas.dag.paths import DAG_ROOT, LOGS, PRIVATE, REPORT
from cohortatlas.methods import METHODS

# A user's config replaces the demo's; Snakemake would merge the two.
if not workflow.overwrite_configfiles:

    configfile: DAG_ROOT / "config/config.yaml"


STARTED = time.time()
shell.prefix(job_prefix())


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
        REPORT / "index.html",
        PRIVATE / "index.html",


onsuccess:
    if (REPORT / "index.html").exists():
        print(f"\nThe report is at {(REPORT / 'index.html').resolve()}")


onerror:
    for cause in failures(LOGS, STARTED):
        print(f"\n{cause}", file=sys.stderr)
