import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cohortatlas.cli.apply import (
    Accept,
    Events,
    IndexDate,
    Joins,
    Measurements,
    ModelDir,
    Patients,
    print_reasons,
)
from cohortatlas.errors import InputError

_END = "When their follow-up ends: a date, or its column. Needed if training used a fixed date."
_OUTCOMES = "As in a config, such as 'died' or '{death: {event: died, time: months}}'."
_DISCLOSURE = "As in a config, such as '{threshold: 20}' or 'none'."


def validate(
    model_dir: ModelDir,
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("validation"),
    patients: Patients = None,
    events: Events = None,
    measurements: Measurements = None,
    index_date: IndexDate = None,
    join: Joins = None,
    accept_differences: Accept = False,
    follow_up_end: Annotated[list[str] | None, typer.Option(help=_END)] = None,
    name: Annotated[str, typer.Option(help="What the report calls this cohort.")] = "new",
    where: Annotated[str | None, typer.Option(help="In place of the analysis's `where`.")] = None,
    outcomes: Annotated[str, typer.Option(help=f"For clusters or leaves. {_OUTCOMES}")] = "",
    adjust: Annotated[list[str] | None, typer.Option(help="Adjust those for this column.")] = None,
    group: Annotated[str | None, typer.Option(help="The column of a tree's true classes.")] = None,
    refit: Annotated[bool, typer.Option(help="Fit clusters afresh, to compare them.")] = True,
    disclosure: Annotated[str, typer.Option(help=_DISCLOSURE)] = "",
) -> None:
    """Test a saved model on other patients, and write a report that can be sent back."""
    from cohortatlas.pipeline import external

    # So that a cancelled job still removes its working copy of the patients' data.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    external.check_destination(out)
    result = external.validate(
        model_dir,
        patients,
        events or [],
        measurements or [],
        index_date,
        join=join or [],
        accept_differences=accept_differences,
        follow_up_end=follow_up_end or [],
        name=name,
        where=where,
        outcomes=_setting(outcomes, "--outcomes") or [],
        adjust=adjust or [],
        group=group,
        refit=refit,
        disclosure=_setting(disclosure, "--disclosure"),
    )
    try:
        page = result.save(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from error
    print(f"The report is at {page.resolve()}", file=sys.stderr)
    print_reasons(result.reasons)
    print(f"{page.parent} may be sent back; {out / 'private'} may not.", file=sys.stderr)


def _setting(text: str, option: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(f"{option} must be written as in a config: {text}") from None
