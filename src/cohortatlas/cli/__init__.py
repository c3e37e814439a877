"""The `cohortatlas` command: each module here is a subcommand, named after it.

A subcommand imports what it needs only when it is called, so that `--help` is instant.
"""

import importlib
import pkgutil
import sys

import typer

from cohortatlas.dag.garbage import collect_garbage_rarely
from cohortatlas.errors import InputError

app = typer.Typer(
    help="Patient maps, clusters, guided trees and comorbidity risk models from an EHR extract.",
    callback=lambda: None,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for name in (module.name for module in pkgutil.iter_modules(__path__)):
    module = importlib.import_module(f"{__name__}.{name}")
    app.command(context_settings=getattr(module, "CONTEXT", None))(getattr(module, name))


def main() -> None:
    """Run the command, and show a user's mistake, or a disk's refusal, without a traceback."""
    collect_garbage_rarely()
    try:
        app()
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        if not error.filename:
            raise
        sys.exit(f"Cannot use {error.filename}: {error.strerror}.")
