"""Reading a whole cohort from the files that its spec names."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.flags import with_flags
from cohortatlas.cohort.names import key, matching
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import LinkedSpec, MeasurementsSpec, PatientsSpec, TableSpec
from cohortatlas.errors import InputError
from cohortatlas.io.cells.ids import read_ids
from cohortatlas.io.checksums import fingerprint_of
from cohortatlas.io.concepts import with_concepts
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.scan import Scan
from cohortatlas.io.files.table import Table
from cohortatlas.io.layouts import (
    has_redcap_events,
    with_layout,
    with_records_as_people,
    with_repeats_apart,
)
from cohortatlas.io.losses import check_losses
from cohortatlas.io.notes import (
    KEPT,
    Notes,
    SystemNote,
    Tallier,
    count_people,
    owners_from,
    short_names,
)
from cohortatlas.io.tables import events as coded
from cohortatlas.io.tables.described import describe
from cohortatlas.io.tables.links import IdOwners, Roster, count_unselected
from cohortatlas.io.tables.measurements import joined, read_measurements
from cohortatlas.io.tables.outcomes import (
    days_followed,
    days_to_death,
    outcome_columns,
    prevalent_cases,
    undated_deaths,
)
from cohortatlas.io.tables.patient_rows import Patients, index_has_time
from cohortatlas.io.tables.patients import read_patients
from cohortatlas.io.tables.selection import meets_where, selected
from cohortatlas.io.unmatched import (
    check_never_features,
    unmatched_codes,
    unmatched_words,
    without_descendants,
)
from cohortatlas.stats.counting import people_in

_UNOBSERVED = "not under observation on the index date"


def read_cohort(spec: CohortSpec) -> Cohort:
    """Read the cohort from the files that its spec names."""
    return read_with_notes(spec)[0]


def read_with_notes(
    spec: CohortSpec, new_part: Callable[[TableSpec], Table] | None = None
) -> tuple[Cohort, Notes]:
    """Read a cohort, and return it with notes on what became of its files.

    `new_part` gives each table's rows for some new patients, in place of the whole file.
    New patients may be few and odd, but none of them may be left out.
    """
    spec, notes, new_patients = with_layout(spec), Notes(), new_part is not None
    titles = [table.titles for table in (*spec.events, *spec.measurements) if table.titles]
    notes.files = short_names([*(table.path for table in spec.tables()), *titles])
    for path in dict.fromkeys(titles):
        notes.remarks.append(f"Titles of codes come from {notes.files[str(path)]}.")
    notes.cautions.extend(() if new_patients else without_descendants(spec))
    widened = {table.system for table in spec.events if table.ancestors}
    spec = given = with_concepts(spec, is_new=new_patients)
    headers: list[str] = []

    def open_table(source: TableSpec) -> Table:
        table = new_part(source) if new_part else Table(scan_of(source, spec))
        headers.extend(table.header)
        if not new_patients:
            if not (table.n_rows or may_be_empty(source)):
                raise InputError(f"{source.path} has no rows below its header.", public=True)
            notes.cautions.extend(unmatched_words(table))
            if table.sheets[1:] and not source.sheet:
                notes.remarks.append(
                    f"Of the {len(table.sheets)} sheets or data frames in {notes.label(source)}, "
                    "only the first is read. Choose another with `sheet`."
                )
        return table

    def open_selected(source: TableSpec) -> Table:
        return selected(open_table(source))

    doubts = {}
    if spec.patients:
        own = open_table(spec.patients)
        if not new_patients and (records := with_records_as_people(spec, own.header)):
            spec, own = records, Table(scan_of(records.tables()[0], records))
        if not new_patients and (apart := with_repeats_apart(spec, own)):
            notes.remarks.append("REDCap's repeating rows are read as measurements.")
            spec, own = apart, Table(scan_of(apart.tables()[0], apart))
        if new_patients and own.spec.where:
            doubts[f"outside the training patients: {own.spec.where}"] = ~meets_where(own)
            for name in set(own.where_only) & set(own.names):
                own.release(name)
        else:
            selected(own)
        patients = read_patients(own, cast(PatientsSpec, own.spec), open_selected, spec, notes)
        if has_redcap_events(own.header) and patients.people.max() + 1 < len(patients.people):
            notes.cautions.append(
                "REDCap's events are read as visits. A record's rows stay on one side of every "
                "split, but each holds only what was entered at its event. To analyse one event, "
                "choose it with the table's `where`."
            )
        del own
    linked: Iterator[tuple[Table, Cells]] = (
        _with_ids(open_selected(table), table) for table in (*spec.events, *spec.measurements)
    )
    if not spec.patients:
        opened = [(table, ids.distinct()) for table, ids in linked]
        patients, linked = everyone_in((ids for _, ids in opened), spec), iter(opened)
    # A model that was saved without this setting takes every midnight for a whole day.
    if spec.index_date and not (new_patients and spec.index_has_time is None):
        spec = spec.model_copy(update={"index_has_time": index_has_time(patients, spec)})
    roster = _roster(patients, spec, notes, everyone=new_patients)
    patients = patients.where(roster.included)
    notes.n_rows = len(patients.table)
    notes.n_people = people_in(roster.included, roster.people)
    for part in [patients.spec, *patients.spec.join] if patients.spec else []:
        describe(notes, notes.label(part), part, patients.table[list(part.types)], patients.people)

    events = [coded.read_events(*next(linked), e, roster, spec, notes) for e in spec.events]
    measured = [read_measurements(*next(linked), m, roster, spec, notes) for m in spec.measurements]
    if new_patients and events:
        doubts["an event without a readable code or date"] = np.any([e.unread for e in events], 0)

    if not new_patients:
        patients = _without_empty(patients, [name for m in measured for name in m.spec.types])
    tables = {"events": [e.spec for e in events], "measurements": [m.spec for m in measured]}
    fingerprint = None if new_patients else fingerprint_of(spec.tables()[0].path)
    spec = spec.model_copy(update={"patients": patients.spec, "fingerprint": fingerprint, **tables})
    measurements, firsts = joined(measured, notes.faults, has_index=spec.index_date is not None)
    time_zero = None if firsts is None else firsts.reindex(patients.table.index).to_numpy()
    if spec.index_date and roster.clock == "calendar":
        time_zero = patients.days(spec.index_date)
    if clash := matching(spec.outcome_columns(), [*patients.table, *measurements]):
        raise InputError(
            f"An outcome would replace the column '{clash[0]}'. Rename the outcome.",
            public="An outcome has the name of a column. Rename the outcome.",
        )
    table = pd.concat([patients.table, outcome_columns(patients, events, spec)], axis=1)
    set_aside = [name for source in spec.tables() for name in source.never_features]
    # A number of days, unlike a date, could pass for a feature.
    set_aside += matching([spec.death or "", *spec.date_columns()], table)
    # A column of the patients table hides a measurement of the same name.
    faults = {key(name): fault for name, fault in notes.faults.items()}
    for name in matching(notes.faults, table.select_dtypes(exclude="str")):
        del faults[key(name)]
    codes = coded.levelled_codes(events, len(table))
    id_columns = _id_columns(spec)
    cohort = Cohort(
        spec,
        patients.identity,
        table,
        codes,
        measurements,
        list(dict.fromkeys([*set_aside, *spec.outcome_columns(), *id_columns])),
        faults,
        list(dict.fromkeys([*id_columns, *notes.identifiers])),
        death_days=days_to_death(patients, spec),
        prevalent=prevalent_cases(events, spec),
        doubts=doubts,
        time_zero=time_zero,
    )
    for name, had_it in cohort.prevalent.items():
        tallier = notes.tallier(f"Outcome {name}", "outcome", 0, owners_from(patients.people))
        tallier.add("had it by the index date", had_it)
        tallier.add(KEPT, ~had_it)
    notes.systems.extend(_systems(codes, patients.people))
    has_code_flags = any(flag.codes for flag in spec.flags.values())
    full = coded.full_codes(events if has_code_flags else [], len(table))
    notes.remarks.extend(_remarks(spec))
    is_checked = not (new_patients or spec.simulate)
    cohort = with_flags(cohort, full, strict=is_checked)
    if is_checked:
        check_never_features(given, cohort, headers)
    if is_checked and spec.code_lists():
        notes.cautions.extend(unmatched_codes(spec, coded.all_entries(events), widened))
    return cohort, notes


def may_be_empty(table: TableSpec) -> bool:
    """Return whether a table is OMOP's or MEDS's, whose exports may have nothing of one kind."""
    is_omop = table.roles()[:1] == ["person_id"] and getattr(table, "other_patients", False)
    return bool(table.view or is_omop)


def _without_empty(patients: Patients, measured: list[str]) -> Patients:
    """Return the patients without the empty columns that would hide a measurement of their name."""
    if not (spec := patients.spec):
        return patients
    shared = set(matching(measured, spec.types)) - set(matching(spec.roles(), spec.types))
    if not (empty := [name for name in shared if patients.table[name].isna().all()]):
        return patients
    types = {name: kind for name, kind in spec.types.items() if name not in empty}
    spec = spec.model_copy(update={"types": types})
    return replace(patients, spec=spec, table=patients.table.drop(columns=empty))


def _id_columns(spec: CohortSpec) -> list[str]:
    if spec.patients:
        return [*filter(None, (spec.patients.id, spec.patients.person))]
    return [table.link for table in (*spec.events, *spec.measurements)]


def _systems(codes: Codes, people: np.ndarray) -> Iterator[SystemNote]:
    def owners(entries: np.ndarray) -> list[int]:
        rows = np.searchsorted(codes.indptr, entries.astype(codes.indptr.dtype), "right") - 1
        return np.unique(people[rows]).tolist()

    for system, titles in codes.vocabulary.groupby("system")["title"]:
        is_own = (codes.vocabulary["system"] == system).to_numpy()[codes.indices]
        titled = int((titles != "").sum())
        yield SystemNote(str(system), len(titles), titled, count_people(is_own, owners))


def scan_of(table: TableSpec, cohort: CohortSpec) -> Scan:
    """Return a scan of the columns that the cohort needs from a table."""
    if not isinstance(table, LinkedSpec):
        return Scan(table, also=cohort.date_columns())
    is_wide = isinstance(table, MeasurementsSpec) and not table.name
    return Scan(table, None if is_wide else table.roles())


def _with_ids(table: Table, spec: LinkedSpec) -> tuple[Table, Cells]:
    ids = read_ids(table, spec.link)
    if not matching([spec.link], spec.roles()[1:]):
        table.release(spec.link)
    return table, ids


def everyone_in(distinct_ids: Iterable[Cells], spec: CohortSpec) -> Patients:
    """Return a patient for each id in the tables, in order of first appearance."""
    seen = pa.array([], "string")
    for ids in distinct_ids:
        mentions = pa.chunked_array([seen, *ids.values.chunks], "string")
        seen = mentions.unique() if len(seen) else mentions.combine_chunks()
    everyone = seen.drop_null().to_pandas()
    if everyone.empty:
        raise InputError(
            f"{spec.tables()[0].path} has no rows with an id below its header.", public=True
        )
    identity = pd.DataFrame({"id": everyone, "person": everyone})
    return Patients(
        None, identity, pd.DataFrame(index=identity.index), np.arange(len(identity), dtype=np.int32)
    )


def _roster(patients: Patients, spec: CohortSpec, notes: Notes, *, everyone: bool) -> Roster:
    index = patients.days(spec.index_date) if spec.index_date else None
    reasons: dict[str, np.ndarray] = {}
    if index is not None:
        reasons["no index date"] = np.isnan(index)
        for start in spec.follow_up_start:
            is_unseen = ~(np.floor(patients.days(start)) <= np.floor(index))
            reasons[_UNOBSERVED] = reasons.get(_UNOBSERVED, False) | is_unseen
        reasons["follow-up ended before the index date"] = days_followed(patients, spec) < 0
    if spec.death or not everyone:
        reasons["died on an unknown date"] = undated_deaths(patients, spec, notes, everyone)
    if spec.patients and spec.patients.birth_date:
        reasons["not yet born"] = patients.table["age"].to_numpy() < 0
    included = np.ones(len(patients.table), bool)
    if spec.patients:
        owners = owners_from(patients.people)
        tallier = notes.tallier(notes.label(spec.patients), "patients", patients.empty_rows, owners)
        for reason, fails in reasons.items():
            tallier.drop(included, fails, reason)
            # Where outcomes are derived, those who cannot be followed are left out as in training.
            ends = spec.follow_up_end or spec.death
            is_followed = any(ends or own.within_days for own in spec.outcomes.values())
            if everyone and not is_followed and fails.any():
                first = fails.argmax()
                number = 1 + (first if patients.rows is None else patients.rows[first])
                raise InputError(
                    f"{spec.patients.path}, patient {number}: {reason}.",
                    public=f"{spec.patients.path.name} has a patient who cannot be used: {reason}.",
                )
        tallier.add(KEPT, included)
        _count_unselected(patients, tallier)
        check_losses(tallier.tally, spec.patients, spec, everyone)
    if not included.any():
        raise InputError(
            "No patient is alive and followed on their index date. Check `index_date`.", public=True
        )
    has_own_ids = not spec.patients or spec.patients.id is not None
    return Roster(
        patients.identity,
        patients.people,
        has_own_ids,
        included,
        index,
        spec.look_back_days,
        patients.clock(spec.index_date) if spec.index_date else "empty",
        patients.left_out_ids(),
        spec.index_has_time,
    )


def _count_unselected(patients: Patients, tallier: Tallier) -> None:
    ids = patients.unselected_people
    owners = IdOwners(ids, np.full(len(ids.values), -1), slice(None)) if ids else _each_another
    count_unselected(patients.n_unselected, patients.lost, owners, tallier)


def _each_another(rows: np.ndarray) -> list[Hashable]:
    return (-1 - rows).tolist()


def _remarks(spec: CohortSpec) -> Iterator[str]:
    if spec.index_date:
        window = (
            "" if spec.look_back_days is None else f" or over {spec.look_back_days:g} days before"
        )
        yield f"Events and measurements after{window} the index date are not predictors."
    if spec.death:
        yield f"Death ({spec.death}) ends follow-up, and competes with every other outcome."
    if spec.chronic_diseases:
        yield "The ready definitions of chronic diseases have not been clinically reviewed."
