"""New patients' files, read exactly as the training files were."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.names import find, matching
from cohortatlas.cohort.spec import CohortSpec, is_fixed_date, is_fixed_number
from cohortatlas.cohort.table_specs import (
    DEATH_RECORDED,
    EventsSpec,
    JoinSpec,
    MeasurementsSpec,
    PatientsSpec,
    TableSpec,
)
from cohortatlas.errors import InputError
from cohortatlas.io.checksums import fingerprint_of
from cohortatlas.io.files.formats import open_source
from cohortatlas.io.notes import Notes
from cohortatlas.io.parts import read_in_parts

Spec = TypeVar("Spec", bound=TableSpec)
_BY_COLUMN = ("types", "missing", "recode", "yes_no", "order", "ranked")


def read_new_patients(
    spec: CohortSpec,
    patients: Path | None,
    events: Sequence[Path] = (),
    measurements: Sequence[Path] = (),
    index_date: str | None = None,
    *,
    join: Sequence[Path] = (),
    wanted: Sequence[str] = ("*",),
    follow_up_end: Sequence[str] | None = None,
    noted: list[Notes] | None = None,
) -> Iterator[Cohort]:
    """Yield consecutive patients, some at a time, with the `wanted` columns and flags.

    The files stand for the training tables, in order, and no others are read. `spec` is the
    training `Cohort.spec`. Columns may be absent, and the flags derived from them are then absent
    too. Outcomes are followed only given `follow_up_end`, which may be empty, and then everyone
    comes in one part. Notes on what became of the files are added to `noted`.
    """
    spec = _dated(spec, index_date, [*filter(None, [patients]), *events, *measurements])
    trained = [spec.patients] if spec.patients else []
    if patients:
        trained = [_with_joins_folded(table, Path(patients)) for table in trained]
    people = _moved(trained, [patients] if patients else [])
    given = {table.path: Path(patients) for table in trained if patients}
    followed: dict[str, Any] = {
        "outcomes": {},
        "follow_up_start": [],
        "follow_up_end": [],
        "death": None,
    }
    if follow_up_end is not None:
        followed |= _followed(spec, follow_up_end, wanted)
        wanted = [*wanted, *([followed["death"], DEATH_RECORDED] if followed["death"] else [])]
    else:
        # Nobody is followed, but their codes show who has had an outcome already.
        coded = (n for n in matching(wanted, spec.outcomes) if spec.outcomes[n].codes)
        followed["outcomes"] = {
            name: spec.outcomes[name].model_copy(update={"within_days": None}) for name in coded
        }
    needed = [*wanted, *spec.model_copy(update=followed).date_columns()]
    joins = _joins(people[0], join, needed, given) if people else []
    update: dict[str, Any] = {
        "patients": _with_known_roles(people[0], joins, spec) if people else None,
        "events": _moved(spec.events, events, "events", given),
        "measurements": _moved(spec.measurements, measurements, "measurements", given),
    }
    new = _narrowed(spec.model_copy(update=update | followed), wanted)
    columns = [name for table in new.tables() for name in table.types]
    columns += ["age"] if new.patients and new.patients.birth_date else []
    unfollowed = new.outcome_columns() if follow_up_end is None else []
    columns += [] if unfollowed else new.outcome_columns()
    flags = {}
    for name, flag in spec.flags.items():
        if matching(wanted, [name]) and all(find(source, columns) for source in flag.sources()):
            flags[name] = flag
            columns.append(name)
    new = new.model_copy(update={"flags": flags})
    for part in read_in_parts(new, whole=follow_up_end is not None, noted=noted):
        # With the roles back, a model that needs an absent age or sex asks for it by name.
        with_roles = part.spec.model_copy(update={"patients": spec.patients})
        yield replace(part, spec=with_roles, table=part.table.drop(columns=unfollowed))


def _dated(spec: CohortSpec, index_date: str | None, files: Sequence[Path]) -> CohortSpec:
    """A fixed date belongs to the training files. It would cut other patients' records short."""
    people = spec.patients
    fixed = [d for d in (spec.index_date, people and people.age_at) if _is_fixed(d)]
    if not index_date:
        own = {table.path.resolve() for table in spec.tables()}
        # Another extract may have the same names.
        is_other = spec.fingerprint and files and spec.fingerprint != fingerprint_of(Path(files[0]))
        if fixed and (is_other or not all(Path(file).resolve() in own for file in files)):
            raise InputError(
                f"The training patients' records and ages were taken as of {fixed[0]}. Give the "
                "date, or the column of dates, for these patients with --index-date (`index_date` "
                f"in Python). For the training patients' own answers, that is {fixed[0]}.",
                public=True,
            )
        return spec
    if not (spec.index_date or fixed):
        raise InputError(
            "The training cohort had no index date, so new patients can have none.", public=True
        )
    is_training_date = _is_fixed(index_date) and index_date == spec.index_date
    if people and _is_fixed(people.age_at) and not is_training_date:
        people = people.model_copy(update={"age_at": index_date})
    return spec.model_copy(
        update={"patients": people, "index_date": spec.index_date and index_date}
    )


def _followed(spec: CohortSpec, ends: Sequence[str], wanted: Sequence[str]) -> dict[str, Any]:
    """Return the settings that derive the wanted outcomes. `ends` replace the fixed dates."""
    outcomes = {n: own for n, own in spec.outcomes.items() if matching(wanted, [n, f"{n}_days"])}
    if not outcomes:
        return {"death": spec.death if matching(wanted, [spec.death or ""]) else None}
    fixed = list(filter(_is_fixed, spec.follow_up_end))
    if fixed and not ends:
        raise InputError(
            f"The training patients were followed until {fixed[0]}. Give the date, or the column "
            "of dates, for these patients with --follow-up-end (`follow_up_end` in Python).",
            public=True,
        )
    own = [end for end in spec.follow_up_end if end not in fixed]
    starts = [start for start in spec.follow_up_start if not _is_fixed(start)]
    times = {"follow_up_start": starts, "follow_up_end": [*own, *ends], "death": spec.death}
    return {"outcomes": outcomes} | times


def _is_fixed(date: object) -> bool:
    """A number of days, unlike a date, means the same for every patient to come."""
    return isinstance(date, str) and is_fixed_date(date) and not is_fixed_number(date)


def _narrowed(spec: CohortSpec, wanted: Sequence[str]) -> CohortSpec:
    """Other columns are not read, unless they decide which rows there are or when they were."""

    def narrow(table: Spec) -> Spec:
        # A row of totals is known by its first cell.
        first = open_source(table).header[:1] if table.types else []
        names = matching([*wanted, *table.roles(), *spec.date_columns(), *first], table.types)
        return table.model_copy(update={"types": {n: table.types[n] for n in names}, "only": names})

    people = spec.patients
    if people:
        people = people.model_copy(update={"join": list(map(narrow, people.join))})
        # Without ids, a patient with none of the wanted values would pass for an empty row.
        people = narrow(people) if people.id or people.person else people
    # Without an index date, time counts from a patient's first measurement of any kind.
    measured = [
        m if m.name and m.time and not spec.index_date else narrow(m) for m in spec.measurements
    ]
    return spec.model_copy(update={"patients": people, "measurements": measured})


def _moved(
    tables: Sequence[Spec],
    paths: Sequence[Path],
    kind: str = "patients",
    given: Mapping[Path, Path] = {},
) -> list[Spec]:
    """Return the tables in their new files. Tables that shared a file may be given one again."""
    if len(tables) == len(paths):
        return [_at(table, Path(path)) for table, path in zip(tables, paths, strict=True)]
    shared = list(dict.fromkeys(table.path for table in tables if table.path not in given))
    if len(every := list(dict.fromkeys(table.path for table in tables))) == len(paths):
        shared = every
    if len(shared) != len(paths):
        names = ", ".join(path.name for path in shared)
        wanted = f"one for each of: {names}" if shared else "none"
        raise InputError(
            f"Files of {kind}: the model was trained with {len(shared)}, so give {wanted}.",
            public=True,
        )
    files = {**given, **dict(zip(shared, map(Path, paths), strict=True))}
    return [_at(table, files[table.path]) for table in tables]


def _joins(
    people: PatientsSpec, paths: Sequence[Path], wanted: Sequence[str], given: Mapping[Path, Path]
) -> list[JoinSpec]:
    """Return the joined tables that were given: all of them, those that are needed, or none."""
    needed = [table for table in people.join if matching(wanted, table.types)]
    tables = people.join if len(paths) == len(people.join) else needed
    return _moved([t for t in tables if paths or t.path in given], paths, "joined columns", given)


def _at(table: Spec, path: Path) -> Spec:
    """The table in another file, of which only the columns known from training are read."""
    sheet = table.sheet if table.sheet and path.suffix == table.path.suffix else None
    update: dict[str, Any] = {"path": path, "sheet": sheet, "header_row": None}
    if isinstance(table, EventsSpec):
        update["titles"] = None
    table = table.model_copy(update=update)
    header = open_source(table).header
    update["rename"] = {old: new for old, new in table.rename.items() if find(new, header)}
    update["ignore"] = []
    if isinstance(table, MeasurementsSpec) and table.name:
        return table.model_copy(update=update | {"only": list(table.types)})
    for setting in _BY_COLUMN:
        entries = getattr(table, setting).items()
        update[setting] = {name: entry for name, entry in entries if matching([name], header)}
    if isinstance(table, EventsSpec):
        is_there = [bool(matching([name], header)) for name in table.code]
        update["code"] = list(compress(table.code, is_there)) or table.code
        if len(table.dates()) == len(table.code) > 1:
            update["date"] = list(compress(table.dates(), is_there)) or table.date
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


def _with_known_roles(
    table: PatientsSpec, joins: list[JoinSpec], cohort: CohortSpec
) -> PatientsSpec:
    """Return the table with these joins, and without the roles whose columns it lacks."""
    header = open_source(table).header
    is_alone = not (joins or cohort.events or cohort.measurements)
    optional = ["age", "sex", *(["person"] if table.id or is_alone else []), *["id"] * is_alone]
    update: dict[str, Any] = {
        r: None for r in optional if not find(getattr(table, r) or "", header)
    }
    if not all(find(name, header) for name in table.where_columns()):
        update["where"] = None
    columns = [*header, *(name for other in joins for name in other.types)]
    needed = [*table.birth_date, *filter(None, [table.age_at])]
    if not all(is_fixed_date(name) or find(name, columns) for name in needed):
        update |= {"birth_date": [], "age_at": None}
    return table.model_copy(update=update | {"join": joins})
