"""Tables of coded events to the code matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.code_systems import cut
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.flags import listed_in
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import EventsSpec
from cohortatlas.cohort.terms.grouper import GROUPS, group_of, group_titles
from cohortatlas.errors import InputError
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.notes import Notes, Tallier, Tally
from cohortatlas.io.tables import code_cells
from cohortatlas.io.tables.described import pinned
from cohortatlas.io.tables.links import FATES, LATER, LONG_BEFORE, Roster, read_dates
from cohortatlas.io.titles import ICD_SYSTEMS, OwnTitles, official

Entry = tuple[str, str]
"""A system and a code."""
_SHOWN_MALFORMED = 20


@dataclass(frozen=True)
class Events:
    spec: EventsSpec
    entries: list[Entry]
    present: sparse.csr_array
    """Of shape (n_patients, n_entries): the events that may be predictors."""
    first_later: dict[str, np.ndarray]
    """For each outcome, each patient's days to its first event; infinite without one."""
    prevalent: dict[str, np.ndarray]
    """For each coded outcome, who had it by the index date, however long before."""


def read_events(
    table: Table, ids: Cells, spec: EventsSpec, roster: Roster, cohort: CohortSpec, notes: Notes
) -> Events:
    """Read a table of events: each patient's codes, and days to each coded outcome."""
    codes = code_cells.read_code_cells(table, spec, cohort.not_codes)
    is_dated = cohort.index_date and spec.date
    days = read_dates(table, spec.date or "") if is_dated else None
    for name in list(table.names):
        table.release(name)
    links = roster.link(ids, days, spec)
    del days
    is_wide = len(codes.columns) > 1
    label = notes.label(spec) + (" (cells with codes)" if is_wide else "")
    tallier = notes.tallier(label, "events", table.empty_rows, links.owners)
    if codes.malformed:
        notes.malformed[tallier.tally.table] = dict(codes.malformed.most_common(_SHOWN_MALFORMED))

    entries, n_patients = list(codes.entries), int(roster.included.sum())
    wanted = {n: listed_in(o.codes, _frame(entries)) for n, o in cohort.outcomes.items() if o.codes}
    first_later = {name: np.full(n_patients, np.inf) for name in wanted}
    prevalent = {name: np.zeros(n_patients, bool) for name in wanted}
    present = sparse.csr_array((n_patients, len(entries)), dtype=bool)
    while codes.columns:
        column = codes.columns.pop()[links.source]
        is_code = column >= 0
        _count(tallier, column, links.fate, cohort.not_codes, is_wide)
        for name, is_wanted in wanted.items() if links.days is not None else ():
            later = np.flatnonzero(is_code & (links.fate == LATER))
            later = later[is_wanted[column[later]]]
            np.minimum.at(first_later[name], links.patient[later], np.asarray(links.days)[later])
        for name, is_wanted in wanted.items():
            earlier = np.flatnonzero(is_code & ((links.fate == 0) | (links.fate == LONG_BEFORE)))
            prevalent[name][links.patient[earlier[is_wanted[column[earlier]]]]] = True
        kept = is_code & (links.fate == 0)
        pairs = (links.patient[kept], column[kept])
        found = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=present.shape)
        present = present + found if present.nnz else found
    return Events(pinned(spec, table), entries, present, first_later, prevalent)


def _count(
    tallier: Tallier, column: np.ndarray, fates: np.ndarray, not_codes: list[str], is_wide: bool
) -> None:
    reasons = ["no code", "not a well-formed code", "no code system"]
    reasons += [f"placeholder {word}, not a code" for word in not_codes]
    is_code = column >= 0
    counts = np.bincount(-1 - column[~is_code], minlength=len(reasons))
    counts[0] *= not is_wide
    for position in np.flatnonzero(counts).tolist():
        tallier.add(reasons[position], column == -1 - position)
    for position, fate in enumerate(FATES):
        tallier.add(fate, is_code & (fates == position))


def refuse_non_codes(events: Events, tally: Tally) -> None:
    """Raise an error if most cells of the code columns are not codes."""
    bad = tally.fates.get("not a well-formed code", 0)
    if bad > sum(tally.fates.get(fate, 0) for fate in FATES):
        raise InputError(
            f"{events.spec.path}, column '{events.spec.code[0]}': most values are not codes of "
            "their system. Check `code` and `system`.",
            public=True,
        )


def full_codes(tables: Sequence[Events], n_patients: int) -> Codes:
    """Return every code in full detail, which is what flags are derived from."""
    return _merged(tables, [table.entries for table in tables], n_patients)


def levelled_codes(tables: Sequence[Events], n_patients: int) -> Codes:
    """Return the codes cut or grouped as each table asks, with their titles."""
    levelled = [[_levelled(entry, t.spec) for entry in t.entries] for t in tables]
    codes = _merged(tables, levelled, n_patients)
    files = dict.fromkeys((t.spec.titles, t.spec.encoding) for t in tables if t.spec.titles)
    own = {path: OwnTitles(path, encoding) for path, encoding in files}
    titles = pd.Series("", codes.vocabulary.index, dtype="str")
    for system, part in codes.vocabulary.groupby("system")["code"]:
        known: Mapping[str, str] = group_titles() if system == GROUPS else {}
        found = part.map(official(system)["title"] if system in ICD_SYSTEMS else known).astype(
            "str"
        )
        for table, entries in zip(tables, levelled, strict=True):
            if table.spec.titles and any(entry[0] == system for entry in entries):
                theirs = own[table.spec.titles].of(part.tolist(), system)
                found = pd.Series(theirs, part.index, dtype="str").fillna(found)
        titles[part.index] = found.fillna("")
    return Codes(codes.vocabulary.assign(title=titles), codes.indptr, codes.indices)


def _levelled(entry: Entry, spec: EventsSpec) -> Entry:
    system, code = entry
    if spec.grouper and system in ICD_SYSTEMS and (group := group_of(code, system)):
        return GROUPS, group
    return system, cut(code, system, spec.level)


def _merged(tables: Sequence[Events], entries: Sequence[list[Entry]], n_patients: int) -> Codes:
    """Each table's columns go to its entries. A code that no patient has is left out."""
    used = []
    for table, own in zip(tables, entries, strict=True):
        occurs = np.zeros(len(own), bool)
        occurs[table.present.indices] = True
        used += [own[position] for position in np.flatnonzero(occurs)]
    vocabulary = _frame(sorted(set(used)))
    merged = sparse.csr_array((n_patients, len(vocabulary)), dtype=bool)
    for table, own in zip(tables, entries, strict=True):
        columns = vocabulary.index.get_indexer(_frame(own).index).astype(np.int32)
        old = table.present
        parts = (old.data.copy(), columns[old.indices], old.indptr.copy())
        moved = sparse.csr_array(parts, shape=merged.shape)
        moved.sum_duplicates()
        merged = merged + moved if merged.nnz else moved
    return Codes.from_matrix(vocabulary, merged)


def _frame(entries: Sequence[Entry]) -> pd.DataFrame:
    frame = pd.DataFrame(entries, columns=["system", "code"], dtype="str")
    return frame.set_axis(frame["system"] + ":" + frame["code"])
