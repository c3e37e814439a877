import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cohortatlas.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    Parts = Iterator[pd.DataFrame]

_REPEAT = "Repeat it for each such table of the training cohort, in the config's order."
_INDEX_DATE = "These patients' index date, or its column. Needed if training used a fixed date."
_ACCEPT = "Go on, with a warning, though the files are unlike training's."

# `validate` takes the same files.
ModelDir = Annotated[Path, typer.Argument(help="Such as results/private/NAME/model.")]
Patients = Annotated[Path | None, typer.Option(help="One row for each patient.")]
Events = Annotated[list[Path] | None, typer.Option(help=f"Coded events. {_REPEAT}")]
Measurements = Annotated[list[Path] | None, typer.Option(help=f"Measurements. {_REPEAT}")]
IndexDate = Annotated[str | None, typer.Option(help=_INDEX_DATE)]
Joins = Annotated[list[Path] | None, typer.Option(help=f"Joined columns. {_REPEAT}")]
Accept = Annotated[bool, typer.Option("--accept-differences", help=_ACCEPT)]


def apply(
    model_dir: ModelDir,
    out: Annotated[Path, typer.Option(help="The CSV or Parquet file to write.")],
    patients: Patients = None,
    events: Events = None,
    measurements: Measurements = None,
    index_date: IndexDate = None,
    join: Joins = None,
    accept_differences: Accept = False,
) -> None:
    """Score new patients with a saved model. Their files are laid out like the training files."""
    from cohortatlas.pipeline.applying import load

    # So that a cancelled job still removes its working copy of the patients' data.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    events, measurements, join = events or [], measurements or [], join or []
    model = load(model_dir)
    inputs = [
        *filter(None, [patients]),
        *events,
        *measurements,
        *join,
        *model.manifest.cohort.files(),
    ]
    _check_destination(out, [model_dir, *inputs])
    parts = model.apply_in_parts(
        patients, events, measurements, index_date, join=join, accept_differences=accept_differences
    )
    counts: Counter[tuple[str, str]] = Counter()
    with closing(parts):
        rows = _write(_counting_reasons(parts, counts), out)

    print(f"Wrote {rows:,} rows to {out}.", file=sys.stderr)
    print_reasons(counts)
    if model.manifest.cohort.simulate:
        print("This model was trained on simulated data.", file=sys.stderr)


def print_reasons(counts: Counter[tuple[str, str]]) -> None:
    """Print how many rows were excluded or warned of, for each reason."""
    for (column, reason), count in counts.most_common():
        print(f"  {column} ({count:,}): {reason}", file=sys.stderr)


def _check_destination(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out {out} must be a file in a folder that exists.")
    for path in filter(Path.exists, inputs):
        if (out.exists() and out.samefile(path)) or out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out {out} would change the input {path}. Choose another name.")


def _counting_reasons(parts: "Parts", counts: Counter[tuple[str, str]]) -> "Parts":
    from cohortatlas.pipeline.applying import count_reasons

    for answers in parts:
        counts.update(count_reasons(answers))
        yield answers


def _write(parts: "Parts", out: Path) -> int:
    """The file appears whole or not at all, and only its owner can read it. Gives its rows."""
    write = _write_parquet if out.suffix.lower() == ".parquet" else _write_csv
    try:
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".cohortatlas") as folder:
            partial = Path(folder, out.name)
            rows = sum(write(parts, partial))
            partial.chmod(0o600)
            partial.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from error
    return rows


def _write_csv(parts: "Parts", path: Path) -> Iterator[int]:
    from cohortatlas.io.write import write_csv

    for answers in parts:
        write_csv(answers, path, append=path.exists())
        yield len(answers)


def _write_parquet(parts: "Parts", path: Path) -> Iterator[int]:
    import pyarrow as pa
    import pyarrow.parquet

    tables = (pa.Table.from_pandas(answers, preserve_index=False) for answers in parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield len(table)
