import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cohortatlas.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_REPEAT = "Repeat it for each such table of the training cohort, in the config's order."
_INDEX_DATE = "A date or a column, in place of the training cohort's `index_date`."


def apply(
    model_dir: Annotated[Path, typer.Argument(help="Such as results/private/NAME/model.")],
    out: Annotated[Path, typer.Option(help="The CSV or Parquet file to write.")],
    patients: Annotated[Path | None, typer.Option(help="One row for each patient.")] = None,
    events: Annotated[list[Path] | None, typer.Option(help=f"Coded events. {_REPEAT}")] = None,
    measurements: Annotated[
        list[Path] | None, typer.Option(help=f"Measurements. {_REPEAT}")
    ] = None,
    index_date: Annotated[str | None, typer.Option(help=_INDEX_DATE)] = None,
) -> None:
    """Score new patients with a saved model. Their files are laid out like the training files."""
    from cohortatlas.api import load

    events, measurements = events or [], measurements or []
    model = load(model_dir)
    inputs = [*filter(None, [patients]), *events, *measurements, *model.manifest.cohort.files()]
    _check_destination(out, [model_dir, *inputs])
    answers = model.apply(patients, events, measurements, index_date)
    _write(answers, out)

    print(f"Wrote {len(answers):,} rows to {out}.", file=sys.stderr)
    for column in answers.filter(["excluded", "warning"]):
        for reason, count in answers[column].dropna().astype(str).value_counts().items():
            print(f"  {column} ({count:,}): {reason}", file=sys.stderr)
    if model.manifest.cohort.simulate:
        print("This model was trained on simulated data.", file=sys.stderr)


def _check_destination(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out {out} must be a file in a folder that exists.")
    for path in filter(Path.exists, inputs):
        if (out.exists() and out.samefile(path)) or out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out {out} would change the input {path}. Choose another name.")


def _write(answers: "pd.DataFrame", out: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    from cohortatlas.results.files import write_csv

    try:
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".cohortatlas") as folder:
            partial = Path(folder, out.name)
            if out.suffix.lower() == ".parquet":
                answers.to_parquet(partial, index=False)
            else:
                write_csv(answers, partial)
            partial.chmod(0o600)
            partial.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from error
