from pathlib import Path
from typing import Annotated

import typer


def serve(
    results: Annotated[Path, typer.Argument(help="The folder that a run wrote.")] = Path("results"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
) -> None:
    """Explore maps, calculate risks and steer trees in a browser on this machine."""
    from cohortatlas.app.server import run

    run(results, port)
