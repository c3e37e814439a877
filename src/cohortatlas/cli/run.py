import os
import sys

import typer

from cohortatlas.dag.paths import DAG_ROOT

CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def run(context: typer.Context) -> None:
    """Run the DAG in this folder. Takes Snakemake's arguments, such as --configfile FILE."""
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "all"]
    os.execv(sys.executable, [*snakemake, f"--snakefile={DAG_ROOT / 'Snakefile'}", *context.args])
