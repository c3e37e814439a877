from pathlib import Path
from typing import Annotated

import typer

from cohortatlas.errors import InputError


def init(
    files: Annotated[list[Path], typer.Argument(help="Your tables, or one OMOP or MEDS folder.")],
    out: Annotated[Path, typer.Option(help="The config to write.")] = Path("config.yaml"),
    encoding: Annotated[str, typer.Option(help="The encoding of text files.")] = "utf-8",
) -> None:
    """Write a commented starter config, with the roles and types inferred from your files."""
    from cohortatlas.starter.write import write_starter

    if out.exists() or not out.parent.is_dir():
        raise InputError(f"--out {out} must be a new file in a folder that exists.")
    for point in write_starter(files, out, encoding):
        print(point)
    print(f"Wrote {out}. Check it, then: cohortatlas run --configfile {out}")
