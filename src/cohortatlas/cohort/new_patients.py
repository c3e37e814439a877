"""New patients' files, read exactly as the training files were."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.formats import read_header
from cohortatlas.cohort.names import find
from cohortatlas.cohort.read import read_cohort
from cohortatlas.cohort.spec import CohortSpec, TableSpec
from cohortatlas.errors import InputError

Table = TypeVar("Table", bound=TableSpec)


def read_new_patients(
    spec: CohortSpec,
    patients: Path | None,
    events: Sequence[Path] = (),
    measurements: Sequence[Path] = (),
) -> Cohort:
    """The files stand for the training tables, in order. `spec` is the training `Cohort.spec`.

    Columns may be absent, and the flags derived from them are then absent too.
    """
    people = _moved([spec.patients] if spec.patients else [], [patients] if patients else [])
    update = {
        "patients": people[0] if people else None,
        "events": _moved(spec.events, events),
        "measurements": _moved(spec.measurements, measurements),
    }
    spec = spec.model_copy(update=update)
    columns = [name for table in spec.tables() for name in read_header(table)]
    flags = {}
    for name, flag in spec.flags.items():
        if all(find(source, columns) for source in flag.sources()):
            flags[name] = flag
            columns.append(name)
    return read_cohort(spec.model_copy(update={"flags": flags}))


def _moved(tables: Sequence[Table], paths: Sequence[Path]) -> list[Table]:
    if len(tables) != len(paths):
        names = ", ".join(table.path.name for table in tables) or "no such table"
        raise InputError(f"Give one file for each training table of a kind, in order: {names}.")
    return [t.model_copy(update={"path": Path(p)}) for t, p in zip(tables, paths, strict=True)]
