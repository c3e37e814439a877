import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Annotated

import typer

from cohortatlas.dag import DAG_ROOT
from cohortatlas.dag.environment import fallback_caches
from cohortatlas.errors import InputError

CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def run(
    context: typer.Context,
    workflow_profile: Annotated[
        Path | None, typer.Option(help="`slurm`, or the folder of a profile of your own.")
    ] = None,
) -> None:
    """Run this folder's config.yaml, or else the demo. Takes Snakemake's arguments, such as
    --configfile FILE."""
    from cohortatlas.dag import ctrl_c

    ctrl_c.take_over()
    from cohortatlas.config.text import check_text
    from cohortatlas.dag.workers import start_workers

    if workflow_profile:
        defaults = [f"--workflow-profile={_find_profile(workflow_profile)}"]
    else:
        defaults = ["--workflow-profile=none", "--cores=all", "--scheduler=greedy"]
    # Snakemake reads the config before any of our code, and blames tabs for every mistake in it.
    for path in _config_files(context.args):
        check_text(path)
    if not os.access(".", os.W_OK) and not {"-d", "--directory"} & {
        a.split("=")[0] for a in context.args
    }:
        raise InputError(f"Cannot write to {Path.cwd()}, where results go. Run in another folder.")
    os.environ.update(fallback_caches())
    # Before Snakemake is imported, so that jobs' libraries are imported beside it, on another core.
    is_dry = {"-n", "--dry-run", "--dryrun"} & set(context.args)
    if not (workflow_profile or is_dry) and (workers := start_workers()):
        workers.warm_up()
    defaults += ["--logger=cohortatlas", "--keep-going", "--rerun-incomplete"]
    if not _snakemake([f"--snakefile={DAG_ROOT / 'Snakefile'}", *defaults, *context.args]):
        raise typer.Exit(ctrl_c.EXIT_STATUS if ctrl_c.was_pressed() else 1)


def _snakemake(arguments: list[str]) -> bool:
    """Do as the `snakemake` command does, but limit local jobs' memory, not how fast they start.

    That command cannot lift the latter limit. Under one, each finished job leaves a timer that
    wakes the scheduler every second, which comes to take a tenth of a long run's CPU time.
    """
    from snakemake.cli import args_to_api, parse_args
    from snakemake.exceptions import print_exception

    from cohortatlas.dag.resources import room_for_jobs

    try:
        parser, options = parse_args(arguments)
        is_limited = any(argument.startswith("--max-jobs-per") for argument in arguments)
        if options.executor in (None, "local"):
            if not is_limited:
                options.max_jobs_per_timespan = None
            if options.cores:
                options.resources.setdefault("held_mb", room_for_jobs(options.cores))
        return bool(args_to_api(options, parser))
    except Exception as error:
        print_exception(error)
        return False


def _config_files(arguments: list[str]) -> list[Path]:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    return parser.parse_known_args(arguments)[0].configfile or [*Path().glob("config.yaml")]


def _find_profile(name: Path) -> Path:
    # Snakemake passes over a profile that it cannot find, and would then train on the login node.
    for folder in (Path.cwd(), DAG_ROOT, DAG_ROOT / "workflow/profiles"):
        if (folder / name).exists():
            return folder / name
    raise InputError(f"There is no profile {name}. Give `slurm`, or the path of your own.")
