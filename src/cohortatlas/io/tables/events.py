"""Tables of coded events to the code matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from cohortatlas.cohort.code_systems import DIAGNOSES, cut
from cohortatlas.cohort.codes import Codes
from cohortatlas.cohort.flags import listed_in
from cohortatlas.cohort.names import matching, words_in
from cohortatlas.cohort.spec import CohortSpec
from cohortatlas.cohort.table_specs import EventsSpec
from cohortatlas.cohort.terms.grouper import GROUPS, group_of
from cohortatlas.errors import InputError
from cohortatlas.io.cells.times import read_times
from cohortatlas.io.files.cells import Cells
from cohortatlas.io.files.table import Table
from cohortatlas.io.losses import (
    MALFORMED,
    NO_CODE,
    NOT_ICD,
    REMEDIES,
    UNCONFIRMED,
    UNMAPPED,
    check_losses,
)
from cohortatlas.io.notes import Notes, Tallier
from cohortatlas.io.tables import code_cells
from cohortatlas.io.tables.described import pinned
from cohortatlas.io.tables.links import FATES, LATER, LONG_BEFORE, NO_DATE, Roster, read_dates
from cohortatlas.io.titles import OwnTitles, titles_of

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
    unread: np.ndarray
    """Which new patients have an entry that is no code or has no date."""


def read_events(
    table: Table, ids: Cells, spec: EventsSpec, roster: Roster, cohort: CohortSpec, notes: Notes
) -> Events:
    """Read a table of events: each patient's codes, and days to each coded outcome."""
    codes = code_cells.read_code_cells(table, spec, cohort.not_codes)
    date_of = _date_columns(table, spec, [column.name for column in codes.columns])
    date_of = date_of if cohort.index_date else {}
    names = list(dict.fromkeys(date_of.values()))
    times = {
        n: read_times(table.column(n), table) if names[1:] else read_dates(table, n) for n in names
    }
    for name in list(table.names):
        table.release(name)
    is_wide = len(codes.columns) > 1
    has_cells = is_wide or any(places.shape[1] > 1 for c in codes.columns for *_, places in c.parts)
    label = notes.label(spec) + (" (cells with codes)" if is_wide else " (codes)" * has_cells)
    date = names[0] if names else None
    links = roster.link(ids, times.pop(date) if date else None, spec)
    tallier = notes.tallier(label, "events", table.empty_rows, links.owners)
    roster.count_unselected(table, spec, tallier)
    if codes.malformed:
        notes.malformed[tallier.tally.table] = dict(codes.malformed.most_common(_SHOWN_MALFORMED))

    entries, n_patients = list(codes.entries), int(roster.included.sum())
    wanted = {n: listed_in(o.codes, _frame(entries)) for n, o in cohort.outcomes.items() if o.codes}
    first_later = {name: np.full(n_patients, np.inf) for name in wanted}
    prevalent = {name: np.zeros(n_patients, bool) for name in wanted}
    present = sparse.csr_array((n_patients, len(entries)), dtype=bool)
    unread = np.zeros(n_patients, bool)
    no_system = NOT_ICD if spec.view == "omop_diagnoses" else "no code system"
    reasons = [NO_CODE, MALFORMED, no_system, UNMAPPED, UNCONFIRMED]
    reasons += [f"placeholder {word}, not a code" for word in cohort.not_codes]
    while codes.columns:
        own = codes.columns.pop(0)
        if date_of.get(own.name) != date:
            links = roster.link(ids, times.pop(date := date_of[own.name]), spec)
        for number, layer in enumerate(own.layers()):
            column = layer[links.source]
            is_code = column >= 0
            _count(tallier, column, links.fate, reasons, is_wide or number > 0)
            for name, is_wanted in wanted.items() if links.days is not None else ():
                later = np.flatnonzero(is_code & (links.fate == LATER))
                later = later[is_wanted[column[later]]]
                days = np.asarray(links.days)[later]
                np.minimum.at(first_later[name], links.patient[later], days)
            for name, is_wanted in wanted.items():
                earlier = np.flatnonzero(
                    is_code & ((links.fate == 0) | (links.fate == LONG_BEFORE))
                )
                prevalent[name][links.patient[earlier[is_wanted[column[earlier]]]]] = True
            if table.is_new:
                is_lost = (column == code_cells.MALFORMED) & (links.fate == 0)
                unread[links.patient[is_lost | (is_code & (links.fate == NO_DATE))]] = True
            kept = is_code & (links.fate == 0)
            pairs = (links.patient[kept], column[kept])
            found = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=present.shape)
            present = present + found if present.nnz else found
    if spec.view == "omop_diagnoses" and table.n_rows and not (entries or table.is_new):
        raise InputError(
            f"Flags or outcomes list ICD codes, but neither the source concepts nor the source "
            f"values of {spec.path.name} are known to be ICD codes. {REMEDIES[NOT_ICD]}",
            public=True,
        )
    examples = [cell[:30] for cell, _ in codes.malformed.most_common(3)]
    check_losses(tallier.tally, spec, cohort, table.is_new, examples)
    if len(spec.dates()) == len(spec.code) > 1 and set(spec.code) <= date_of.keys():
        # New files may lack a column of codes, whose dates are then known by their place.
        spec = spec.model_copy(update={"date": [date_of[name] for name in spec.code]})
    return Events(pinned(spec, table), entries, present, first_later, prevalent, unread)


def _date_columns(table: Table, spec: EventsSpec, code_columns: list[str]) -> dict[str, str]:
    """Return each code column's column of dates: by their names, or else as they are listed."""
    dates = [name for listed in spec.dates() for name in matching([listed], table.names)]
    is_spelled_out = not any("*" in name for name in spec.dates())
    # A pattern that finds only `date1` does not date `dx2`.
    if len(dates) <= 1 and (is_spelled_out or not dates or _number(dates[0]) < 0):
        return dict.fromkeys(code_columns, dates[0]) if dates else {}
    for likeness in (_have_one_number, _share_of_words):
        scores = np.array([[likeness(code, date) for date in dates] for code in code_columns])
        is_best = (scores == scores.max(axis=1, keepdims=True)) & (scores > 0)
        if (is_best.sum(axis=1) == 1).all() and (is_best.sum(axis=0) <= 1).all():
            return dict(zip(code_columns, (dates[n] for n in is_best.argmax(axis=1)), strict=True))
    listed = [name for own in spec.code for name in matching([own], code_columns)]
    if len(listed) != len(dates) or not (is_spelled_out or len(dates) == 1):
        raise InputError(
            f"{spec.path} has {len(listed)} columns of codes and {len(dates)} of dates, whose names "
            "do not show which belong together. List them under `code` and `date` in the same "
            "order, without `*`.",
            public=True,
        )
    return dict(zip(listed, dates, strict=True))


def _number(name: str) -> int:
    return int(["-1", *re.findall(r"\d+", name)][-1])


def _have_one_number(code: str, date: str) -> float:
    return float(_number(code) == _number(date))


def _share_of_words(code: str, date: str) -> float:
    own, other = (set(re.findall(r"\d+|[^\d ]+", words_in(name))) for name in (code, date))
    return len(own & other) / max(len(own | other), 1)


def _count(
    tallier: Tallier, column: np.ndarray, fates: np.ndarray, reasons: list[str], is_wide: bool
) -> None:
    """Tally a column of codes. `reasons` say why a cell has none, for the positions -1, -2 and so on."""
    if not (is_code := column >= 0).all():
        # What is wrong with the codes of people outside the cohort does not matter.
        is_own = (fates == 0) | (fates >= NO_DATE)
        counts = np.bincount(-1 - column[~is_code & is_own], minlength=len(reasons))
        counts[0] *= not is_wide
        for position in np.flatnonzero(counts).tolist():
            tallier.add(reasons[position], is_own & (column == -1 - position))
        is_code |= ~is_own & ~((column == code_cells.BLANK) & is_wide)
    for position, fate in enumerate(FATES[: fates.max(initial=0) + 1]):
        tallier.add(fate, is_code & (fates == position))


def full_codes(tables: Sequence[Events], n_patients: int) -> Codes:
    """Return every code in full detail, which is what flags are derived from."""
    return _merged(tables, [table.entries for table in tables], n_patients)


def all_entries(tables: Sequence[Events]) -> pd.DataFrame:
    """Return the `system` and `code` of every code in the files, whenever it was recorded."""
    return _frame(list(dict.fromkeys(entry for table in tables for entry in table.entries)))


def levelled_codes(tables: Sequence[Events], n_patients: int) -> Codes:
    """Return the codes cut or grouped as each table asks, with their titles and their members'."""
    tables = [table for table in tables if not table.spec.flags_only]
    levelled = [[levelled_entry(entry, t.spec) for entry in t.entries] for t in tables]
    codes = _merged(tables, levelled, n_patients)
    files = dict.fromkeys((t.spec.titles, t.spec.encoding) for t in tables if t.spec.titles)
    opened = {path: OwnTitles(path, encoding) for path, encoding in files}
    titles: dict[Entry, str] = {}
    members: dict[Entry, dict[str, None]] = {}
    theirs = []
    for table, groups in zip(tables, levelled, strict=True):
        entries = list(dict.fromkeys([*groups, *table.entries]))
        own = titles_of(entries, opened[table.spec.titles]) if table.spec.titles else {}
        known = titles_of(entries) | own
        titles = {g: known[g] for g in groups if g in known} | titles | own
        for entry, group in zip(table.entries, groups, strict=True):
            if entry != group and entry in known:
                members.setdefault(group, {})[known[entry]] = None
        theirs.append(own)
    listed = list(zip(*(codes.vocabulary[c].tolist() for c in ("system", "code")), strict=True))
    vocabulary = codes.vocabulary.assign(title=pd.array([titles.get(e, "") for e in listed], "str"))
    if members:
        vocabulary["members"] = pd.array(["\n".join(members.get(e, ())) for e in listed], "str")
    examples = {
        entry: (":".join(group), own[entry])
        for table, groups, own in zip(tables, levelled, theirs, strict=True)
        for entry, group in zip(table.entries, groups, strict=True)
        if entry in own and group not in titles
    }
    return Codes(vocabulary, codes.indptr, codes.indices, _examples(tables, examples, n_patients))


def _examples(
    tables: Sequence[Events], named: dict[Entry, tuple[str, str]], n_patients: int
) -> Codes | None:
    """Return who has each of these members of untitled groups, given its group's key and its title."""
    if not named:
        return None
    vocabulary = _frame(entries := sorted(named))
    vocabulary[["group", "title"]] = [named[entry] for entry in entries]
    holders = full_codes([table for table in tables if table.spec.titles], n_patients)
    return Codes.from_matrix(vocabulary, holders.select(vocabulary.index.tolist()))


def levelled_entry(entry: Entry, spec: EventsSpec) -> Entry:
    """Return a system and code, cut or grouped as the table asks."""
    system, code = entry
    if spec.grouper and system in DIAGNOSES and (group := group_of(code, system)):
        return GROUPS, group
    return system, cut(code, system, spec.level)


def _merged(tables: Sequence[Events], entries: Sequence[list[Entry]], n_patients: int) -> Codes:
    """Each table's columns go to its entries. A code that no patient has is left out."""
    used: list[Entry] = []
    for table, own in zip(tables, entries, strict=True):
        occurs = np.zeros(len(own), bool)
        occurs[table.present.indices] = True
        used += compress(own, occurs.tolist())
    places = {entry: place for place, entry in enumerate(sorted(set(used)))}
    vocabulary = _frame(list(places))
    merged = sparse.csr_array((n_patients, len(vocabulary)), dtype=bool)
    for table, own in zip(tables, entries, strict=True):
        columns = np.array([places.get(entry, -1) for entry in own], np.int32)
        old = table.present
        parts = (old.data.copy(), columns[old.indices], old.indptr.copy())
        moved = sparse.csr_array(parts, shape=merged.shape)
        moved.sum_duplicates()
        merged = merged + moved if merged.nnz else moved
    return Codes.from_matrix(vocabulary, merged)


def _frame(entries: Sequence[Entry]) -> pd.DataFrame:
    keys = pd.Index([f"{system}:{code}" for system, code in entries], dtype="str")
    return pd.DataFrame(entries, keys, ["system", "code"], dtype="str")
