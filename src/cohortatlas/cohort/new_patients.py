"""New patients' files, read exactly as the training files were."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.files.formats import open_source
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.read import read_with_notes
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date
from cohortatlas.cohort.table_specs import EventsSpec, MeasurementsSpec, PatientsSpec, TableSpec
from cohortatlas.errors import InputError

Spec = TypeVar("Spec", bound=TableSpec)
_BY_COLUMN = ("types", "missing", "recode", "yes_no")


def read_new_patients(
    spec: CohortSpec,
    patients: Path | None,
    events: Sequence[Path] = (),
    measurements: Sequence[Path] = (),
    index_date: str | None = None,
) -> Cohort:
    """The files stand for the training tables, in order. `spec` is the training `Cohort.spec`.

    Columns may be absent, and the flags derived from them are then absent too. Outcomes are not
    derived. `index_date` replaces the training cohort's, as a fixed date usually must be.
    """
    if index_date and not spec.index_date:
        raise InputError("The training cohort had no index date, so new patients can have none.")
    trained = [spec.patients] if spec.patients else []
    if patients:
        trained = [_with_joins_folded(table, Path(patients)) for table in trained]
    people = _moved(trained, [patients] if patients else [])
    update: dict[str, Any] = {
        "patients": _with_known_roles(people[0], spec) if people else None,
        "events": _moved(spec.events, events, "events"),
        "measurements": _moved(spec.measurements, measurements, "measurements"),
        "index_date": index_date or spec.index_date,
        "outcomes": {},
        "follow_up_end": [],
    }
    new = spec.model_copy(update=update)
    columns = [name for table in new.tables() for name in table.types]
    columns += ["age"] if new.patients and new.patients.birth_date else []
    flags = {}
    for name, flag in spec.flags.items():
        if all(find(source, columns) for source in flag.sources()):
            flags[name] = flag
            columns.append(name)
    cohort = read_with_notes(new.model_copy(update={"flags": flags}), new_patients=True)[0]
    # With the roles back, a model that needs an absent age or sex asks for it by name.
    return replace(cohort, spec=cohort.spec.model_copy(update={"patients": spec.patients}))


def _moved(tables: Sequence[Spec], paths: Sequence[Path], kind: str = "patients") -> list[Spec]:
    if len(tables) != len(paths):
        names = ", ".join(table.path.name for table in tables)
        wanted = f"one for each of: {names}" if tables else "none"
        raise InputError(
            f"Files of {kind}: the model was trained with {len(tables)}, so give {wanted}."
        )
    return [_at(table, Path(path)) for table, path in zip(tables, paths, strict=True)]


def _at(table: Spec, path: Path) -> Spec:
    """The table in another file, of which only the columns known from training are read."""
    sheet = table.sheet if table.sheet and path.suffix == table.path.suffix else None
    update: dict[str, Any] = {"path": path, "sheet": sheet, "header_row": None}
    if isinstance(table, EventsSpec):
        update["titles"] = None
    table = table.model_copy(update=update)
    if isinstance(table, MeasurementsSpec) and table.name:
        return table.model_copy(update={"only": list(table.types)})
    header = open_source(table).header
    for setting in _BY_COLUMN:
        entries = getattr(table, setting).items()
        update[setting] = {name: entry for name, entry in entries if matching([name], header)}
    if isinstance(table, EventsSpec):
        update["code"] = [name for name in table.code if matching([name], header)] or table.code
    return table.model_copy(update=update | {"only": list(update["types"]) or None})


def _with_joins_folded(table: PatientsSpec, path: Path) -> PatientsSpec:
    """The columns of a joined file may come in the patients' file itself."""
    header = open_source(_at(table, path)).header
    for other in table.join:
        if matching(other.types, header):
            merged = {s: getattr(other, s) | getattr(table, s) for s in _BY_COLUMN}
            table = table.model_copy(
                update=merged | {"join": [j for j in table.join if j != other]}
            )
    return table


def _with_known_roles(table: PatientsSpec, cohort: CohortSpec) -> PatientsSpec:
    """Joined files are looked for beside the patients' file, under their training names."""
    header = open_source(table).header
    beside = [(other, table.path.with_name(other.path.name)) for other in table.join]
    joins = [_at(other, path) for other, path in beside if path.exists()]
    is_alone = not (joins or cohort.events or cohort.measurements)
    optional = ["age", "sex", *(["person"] if table.id or is_alone else []), *["id"] * is_alone]
    update: dict[str, Any] = {
        r: None for r in optional if not find(getattr(table, r) or "", header)
    }
    columns = [*header, *(name for other in joins for name in other.types)]
    needed = [*table.birth_date, *filter(None, [table.age_at])]
    if not all(is_fixed_date(name) or find(name, columns) for name in needed):
        update |= {"birth_date": [], "age_at": None}
    return table.model_copy(update=update | {"join": joins})
