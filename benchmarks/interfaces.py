"""What a user waits for besides training: apply on a million rows, and the commands' start-up."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.harness import Comparison, measure
from cohortatlas.dag import DAG_ROOT
from cohortatlas.methods import METHODS

ROWS = 1_000_000
SAVED = DAG_ROOT / "tests/saved_models/format_1"


def cohortatlas(folder: Path | str, *arguments: Path | str) -> None:
    command = [Path(sys.executable).with_name("cohortatlas"), *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def timed(task: str, folder: Path | str, *arguments: Path | str) -> Comparison:
    timing = measure(cohortatlas, folder, *arguments)
    return Comparison(task, timing.cpu_seconds, ours_gb=timing.peak_gb)


def write_copies(source: Path, firsts: list[int], target: Path) -> None:
    """The table's rows again and again under new ids: a hundred copies, numbered from each first."""
    table = pyarrow.csv.read_csv(source, convert_options=_all_text(source))
    table = pa.concat_tables([table] * 100).combine_chunks()
    copy = np.arange(len(table)) // (len(table) // 100)
    with pyarrow.csv.CSVWriter(target, table.schema) as writer:
        for first in firsts:
            ids = pc.binary_join_element_wise(
                table["id"], pa.array(copy + first).cast("string"), "_"
            )
            writer.write(table.set_column(table.column_names.index("id"), "id", ids))


def _all_text(source: Path) -> pyarrow.csv.ConvertOptions:
    names = pyarrow.csv.open_csv(source).schema.names
    return pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))


def apply_to_copies(method: str, rows: int, repeats: int = 1) -> Comparison:
    """With the small committed model, so this times reading, batches and writing above all.

    `repeats` multiplies each patient's events.
    """
    saved = SAVED / method
    patients = len((saved / "expected.csv").read_text().splitlines()) - 1
    with tempfile.TemporaryDirectory() as folder:
        arguments: list[Path | str] = ["apply", saved / "model", "--out", "answers.csv"]
        for table in sorted(saved.glob("*_?.csv")):
            own = repeats if table.name.startswith("events") else 1
            write_copies(table, [*range(0, rows // patients, 100)] * own, Path(folder, table.name))
            arguments += [f"--{table.stem[:-2]}", table.name]
        events = f" with {repeats} times their events" if repeats > 1 else ""
        return timed(f"apply {method} to {rows:,} patients{events}", folder, *arguments)


def run() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        yield timed("cohortatlas --help", folder, "--help")
        yield timed("dry run of the demo", folder, "run", "--dry-run")
        tiny = ("run", "--configfile", DAG_ROOT / "tests/methods/guided_tree/tiny.yaml")
        cohortatlas(folder, *tiny)
        yield timed("rerun with nothing to do", folder, *tiny)
    yield from (apply_to_copies(method, ROWS) for method in METHODS)
    # Two sizes show how memory grows.
    yield from (apply_to_copies("guided_tree", rows, repeats=3) for rows in (ROWS // 4, ROWS))
