"""Simulated cohorts as ordinary files, which go through the same reader as a user's."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.simulate import benchmark, chronic, emergency, febrile, population

_SIMULATORS = {
    "benchmark": benchmark,
    "chronic": chronic,
    "emergency": emergency,
    "febrile": febrile,
    "population": population,
}


def rows_of(spec: SimulationSpec) -> int:
    """Return how many patients or visits the cohort has."""
    return spec.rows or _SIMULATORS[spec.kind].PAPER_ROWS


def simulate(spec: SimulationSpec, seed: int) -> dict[str, pd.DataFrame]:
    """Return the cohort's tables, by file name."""
    simulator = _SIMULATORS[spec.kind]
    seed = seed if spec.seed is None else spec.seed
    width = {"columns": spec.columns} if simulator is emergency else {}
    return simulator.simulate(rows_of(spec), seed, **width)


def write_simulated(spec: SimulationSpec, seed: int, folder: Path | str) -> None:
    """Write a simulated cohort's tables as CSV files."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, frame in simulate(spec, seed).items():
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pyarrow.csv.write_csv(table, Path(folder, name), pyarrow.csv.WriteOptions(batch_size=8192))


def with_simulated_tables(spec: CohortSpec, folder: Path | str) -> CohortSpec:
    """Return the spec with the simulator's tables in the folder.

    The user's flags follow its own.
    """
    if spec.simulate is None:
        return spec
    layout = _SIMULATORS[spec.simulate.kind].layout(Path(folder))
    tables = {part: getattr(layout, part) for part in ("patients", "events", "measurements")}
    return spec.model_copy(update=tables | {"flags": layout.flags | spec.flags})


def simulated_columns(spec: SimulationSpec) -> list[str]:
    """Return the columns that the cohort will have, from a sample too small to cost anything."""
    if spec.kind == "benchmark":
        return benchmark.COLUMNS
    tables = simulate(spec.model_copy(update={"rows": 20}), seed=0)
    layout = _SIMULATORS[spec.kind].layout(Path())
    return [name for t in (layout.patients, *layout.measurements) for name in tables[t.path.name]]
