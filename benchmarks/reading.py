"""Reading coded events into a patient-by-code matrix, and reading very wide and long tables.

python -m benchmarks.reading SCALE runs it at a share of the full sizes.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import sparse

from benchmarks.harness import Comparison, measure
from cohortatlas.cohort.spec import CohortSpec, SimulationSpec
from cohortatlas.cohort.terms.official import official
from cohortatlas.io.read import read_cohort
from cohortatlas.simulate import emergency, population
from cohortatlas.simulate.files import with_simulated_tables, write_simulated

EVENTS, PATIENTS = 50_000_000, 4_000_000


def write_events(folder: Path, share: float) -> None:
    """ICD-10-CM codes with Zipf's frequencies, in no order of patients, which is the hard case."""
    rng = np.random.default_rng(1)
    codes = rng.permutation(official("icd10cm").query("complete").index)[:20_000]
    dotted = pa.array([f"{code[:3]}.{code[3:]}".rstrip(".") for code in codes])
    chances = np.cumsum(1 / np.arange(2, len(codes) + 2))
    ids = pa.array(10_000_000 + np.arange(int(PATIENTS * share)))
    ages = rng.integers(0, 100, len(ids))
    pyarrow.csv.write_csv(pa.table({"id": ids, "age": ages}), folder / "patients.csv")
    schema = pa.schema({"id": pa.int64(), "code": pa.string()})
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(folder / "events.csv", schema, write_options=options) as writer:
        for size in [int(EVENTS * share) // 50] * 50:
            drawn = np.searchsorted(chances, rng.random(size) * chances[-1])
            writer.write(
                pa.table(
                    [ids.take(rng.integers(0, len(ids), size)), dotted.take(drawn)], schema=schema
                )
            )


def ours(folder: Path) -> int:
    patients = {"path": "patients.csv", "id": "id", "age": "age"}
    events = {"path": "events.csv", "id": "id", "code": "code", "system": "icd10cm"}
    spec = CohortSpec.model_validate({"patients": patients, "events": events})
    return len(read_cohort(spec.in_folder(folder)).codes.indices)


def stock(folder: Path) -> int:
    """Arrow into a sparse matrix. It takes ids for numbers, and checks neither them nor the codes."""
    patients = pyarrow.csv.read_csv(folder / "patients.csv")
    types = pyarrow.csv.ConvertOptions(
        column_types={"code": pa.dictionary(pa.int32(), pa.string())}
    )
    events = pyarrow.csv.read_csv(folder / "events.csv", convert_options=types)
    codes = events["code"].combine_chunks()
    categories = pc.utf8_slice_codeunits(codes.dictionary, 0, 3).dictionary_encode()
    rows = pc.index_in(events["id"], patients["id"].combine_chunks()).to_numpy()
    columns = categories.indices.take(codes.indices).to_numpy()
    return sparse.coo_array((np.ones(len(rows), bool), (rows, columns))).tocsr().nnz


def read_simulated(simulation: SimulationSpec, folder: str) -> tuple[int, int]:
    return read_cohort(with_simulated_tables(CohortSpec(simulate=simulation), folder)).table.shape


def run(scale: float = 1) -> Iterator[Comparison]:
    for share in (scale / 10, scale):
        with tempfile.TemporaryDirectory() as name:
            measure(write_events, folder := Path(name), share)
            own = measure(ours, folder)
            task = f"{EVENTS * share:,.0f} events of {PATIENTS * share:,.0f} patients"
            other = measure(stock, folder)
            yield Comparison(
                task,
                own.cpu_seconds,
                other.cpu_seconds,
                ours_gb=own.peak_gb,
                stock_gb=other.peak_gb,
                quality=f"pairs of patient and code {own.result:,} vs {other.result:,}",
            )
    for kind, rows in (("emergency", emergency.PAPER_ROWS), ("population", population.PAPER_ROWS)):
        simulation = SimulationSpec.model_validate({"kind": kind, "rows": int(rows * scale)})
        with tempfile.TemporaryDirectory() as name:
            measure(write_simulated, simulation, 1, name)
            own = measure(read_simulated, simulation, name)
        task = "{:,} patients by {:,} columns".format(*own.result)
        yield Comparison(task, own.cpu_seconds, ours_gb=own.peak_gb)


if __name__ == "__main__":
    from benchmarks.__main__ import describe

    for comparison in run(float(sys.argv[1])):
        print(describe(comparison), flush=True)
